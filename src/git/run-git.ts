import { type ExecFileException, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import type { SafeMarkdown } from "../lib/safe-markdown.ts";
import { UserError } from "../lib/user-error.ts";
import * as messages from "./messages.ts";

const TIMEOUT_MS = 30 * 60_000;
const MAX_OUTPUT_BYTES = 256 * 1024 * 1024;

/** The only variables that git inherits: the program search path, proxies and CA certificates. */
const INHERITED_VARIABLES = /^(PATH|(HTTPS?|ALL|NO)_PROXY|GIT_SSL_CA(INFO|PATH)|SSL_CERT_(FILE|DIR))$/i;

const GIT_ENV = {
  LC_ALL: "C",
  GIT_ALLOW_PROTOCOL: "https:http:file",
  GIT_ATTR_NOSYSTEM: "1",
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_DEFAULT_REF_FORMAT: "files",
  GIT_NO_REPLACE_OBJECTS: "1",
  GIT_TERMINAL_PROMPT: "0",
};

const GIT_CONFIG = {
  "core.hooksPath": "/dev/null",
  "core.protectHFS": "true",
  "core.quotePath": "false",
  // Keeping fetched packs makes a fetch atomic: even after a kill, a commit that is present has its trees and history.
  "fetch.unpackLimit": "1",
  // Garbage collection is off because imported changes have no ref and another process may be using them.
  "gc.auto": "0",
  "maintenance.auto": "false",
  "http.lowSpeedLimit": "1",
  "http.lowSpeedTime": "300",
};

export interface GitOptions {
  input?: string | Uint8Array;
  env?: Record<string, string>;
  token?: string;
  /** Non-zero exit codes that are returned instead of thrown. */
  allowedExitCodes?: readonly number[];
  maxBytes?: number;
  /** The message of the `UserError` that is thrown if stdout exceeds `maxBytes`. */
  tooLargeMessage?: SafeMarkdown;
}

export interface GitResult {
  exitCode: number;
  stdout: Buffer;
  stderr: string;
}

export class GitError extends Error {
  override readonly name = "GitError";
  readonly stderr: string;

  constructor(command: string | undefined, stderr: string) {
    super(`git ${command} failed: ${stderr}`);
    this.stderr = stderr;
  }
}

const encodeCredentials = (token: string) => btoa(`x-access-token:${token}`);

function buildGitEnv(gitDir: string, { token, env }: GitOptions): NodeJS.ProcessEnv {
  const configEntries = Object.entries(GIT_CONFIG);
  if (token) configEntries.push(["http.extraHeader", `Authorization: Basic ${encodeCredentials(token)}`]);
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED_VARIABLES.test(name))),
    ...GIT_ENV,
    ...encodeConfigAsEnv(configEntries),
    ...env,
    GIT_DIR: gitDir,
  };
}

/** Runs git on a bare repository, ignoring the system and user configuration. */
export async function runGit(gitDir: string, args: readonly string[], options: GitOptions = {}): Promise<GitResult> {
  const secrets = options.token ? [encodeCredentials(options.token), options.token] : [];
  const { error, stdout, rawStderr } = await spawnGit(args, buildGitEnv(gitDir, options), options);
  if (error?.code === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER")
    throw new UserError(options.tooLargeMessage ?? messages.OUTPUT_TOO_LARGE);

  const stderr = secrets.reduce((text, secret) => text.replaceAll(secret, "[token]"), rawStderr);
  if (!error) return { exitCode: 0, stdout, stderr };
  if (typeof error.code === "number" && options.allowedExitCodes?.includes(error.code)) {
    return { exitCode: error.code, stdout, stderr };
  }
  throw new GitError(args[0], stderr || error.message.trim());
}

export type GitStreamOptions = Required<Pick<GitOptions, "input" | "maxBytes" | "tooLargeMessage">>;

/** Like `runGit`, but yields stdout as the consumer reads it. Ending the iteration early kills git. */
export async function* streamGit(
  gitDir: string,
  args: readonly string[],
  options: GitStreamOptions,
): AsyncGenerator<Buffer> {
  using git = spawn("git", args, { env: buildGitEnv(gitDir, options), timeout: TIMEOUT_MS });
  await once(git, "spawn");
  const outcome = Promise.all([text(git.stderr), once(git, "close")]);
  git.stdin.on("error", () => {}).end(options.input);
  let byteCount = 0;
  for await (const chunk of git.stdout as AsyncIterable<Buffer>) {
    byteCount += chunk.length;
    if (byteCount > options.maxBytes) throw new UserError(options.tooLargeMessage);
    yield chunk;
  }
  const [stderr] = await outcome;
  if (git.exitCode !== 0) throw new GitError(args[0], stderr.trim());
}

function spawnGit(args: readonly string[], env: NodeJS.ProcessEnv, { input, maxBytes = MAX_OUTPUT_BYTES }: GitOptions) {
  return new Promise<{ error: ExecFileException | null; stdout: Buffer; rawStderr: string }>((resolve) => {
    const options = { env, encoding: "buffer", maxBuffer: maxBytes, timeout: TIMEOUT_MS } as const;
    const git = execFile("git", args, options, (error, stdout, stderr) => {
      resolve({ error, stdout, rawStderr: stderr.toString().trim() });
    });
    // Ignores EPIPE, which occurs if git exits before reading all of its input. The exit code reports the cause.
    git.stdin?.on("error", () => {}).end(input);
  });
}

/** Returns the git version, or throws if it is older than 2.38, which added `merge-tree --write-tree`. */
export async function requireSupportedGitVersion(gitDir: string): Promise<string> {
  const version = /\d[\d.]*/.exec((await runGit(gitDir, ["version"])).stdout.toString())?.[0] ?? "";
  if (version.localeCompare("2.38", "en", { numeric: true }) < 0) {
    throw new UserError(messages.formatUnsupportedVersion(version));
  }
  return version;
}

/** Passes config through the environment, which unlike `-c` arguments is hidden from other users of the machine. */
function encodeConfigAsEnv(configEntries: [string, string][]): Record<string, string> {
  return Object.fromEntries([
    ["GIT_CONFIG_COUNT", String(configEntries.length)],
    ...configEntries.flatMap(([key, value], index) => [
      [`GIT_CONFIG_KEY_${index}`, key],
      [`GIT_CONFIG_VALUE_${index}`, value],
    ]),
  ]);
}

/** Splits git output into its non-empty records. */
export function splitRecords(output: string, terminator = "\0"): string[] {
  return output.split(terminator).filter((record) => record !== "");
}
