import { z } from "zod";
import type { Transcript } from "../../agent/host.ts";
import { UserError } from "../../lib/user-error.ts";
import { buildBashCommand } from "../../sandbox/invocation.ts";
import type { AgentWorkspace } from "../agent-workspace.ts";
import { CODEX_HOME } from "./cli.ts";
import * as messages from "./messages.ts";

const MAX_SESSION_BYTES = 64 * 1024 * 1024;
const SESSION_FILE = /^sessions\/[\d/]+\/rollout-[\dT-]+-([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})\.jsonl$/;

/** Prints the path of session file $1, or of the only session file, then its content from byte $2. */
const TAIL_SESSION_SCRIPT = `cd ${CODEX_HOME} && files=(\${1:-sessions/*/*/*/*.jsonl}) && echo "$files" && tail -c "+$2" "$files"`;

/** The input delivered to Codex so far: the turn's `key`, the count of steering messages, and the session's model. */
const inputCursorSchema = z.object({ key: z.string(), steerCount: z.number(), model: z.string() });
export type InputCursor = z.infer<typeof inputCursorSchema>;

const entrySchema = inputCursorSchema.extend({ path: z.string(), text: z.string() });

/** Codex's session file, copied incrementally into the transcript so that another sandbox can resume it. */
export class CodexSession {
  readonly #agentWorkspace: AgentWorkspace;
  readonly #transcript: Transcript;
  readonly #entries: z.infer<typeof entrySchema>[];

  static async load(agentWorkspace: AgentWorkspace, transcript: Transcript): Promise<CodexSession> {
    return new CodexSession(agentWorkspace, transcript, entrySchema.array().parse(await transcript.read()));
  }

  private constructor(agentWorkspace: AgentWorkspace, transcript: Transcript, entries: z.infer<typeof entrySchema>[]) {
    this.#agentWorkspace = agentWorkspace;
    this.#transcript = transcript;
    this.#entries = entries;
  }

  get cursor(): InputCursor | undefined {
    return this.#entries.at(-1);
  }

  /** Writes the session file into the sandbox and returns its thread id. */
  async restore(): Promise<string | undefined> {
    const path = this.#entries[0]?.path;
    if (!path) return undefined;
    const { sandbox } = await this.#agentWorkspace.open();
    await sandbox.writeFile(`${CODEX_HOME}/${path}`, this.#entries.map(({ text }) => text).join(""));
    return SESSION_FILE.exec(path)?.[1];
  }

  /** Checkpoints the files and the session in a single sandbox call. */
  async save(cursor: InputCursor): Promise<void> {
    const byteCount = this.#entries.reduce((sum, { text }) => sum + Buffer.byteLength(text), 0);
    const command = buildBashCommand(TAIL_SESSION_SCRIPT, this.#entries[0]?.path ?? "", String(byteCount + 1));
    const { result, change } = await (await this.#agentWorkspace.open()).run(command, {
      maxOutputBytes: MAX_SESSION_BYTES,
    });
    // Save the files first: Codex tolerates an edit that its session lacks, but not a recorded edit that is missing.
    await this.#agentWorkspace.saveCheckpoint(change);

    const { stdout, exitCode } = result;
    const path = stdout.slice(0, stdout.indexOf("\n"));
    if (exitCode !== 0 || !SESSION_FILE.test(path)) throw new UserError(messages.SESSION_FILE_MISSING);
    if (byteCount + Buffer.byteLength(stdout) > MAX_SESSION_BYTES) {
      throw new UserError(messages.SESSION_FILE_TOO_LARGE);
    }
    // Exclude a partially written last line.
    const entry = { ...cursor, path, text: stdout.slice(path.length + 1, stdout.lastIndexOf("\n") + 1) };
    await this.#transcript.append(entry);
    this.#entries.push(entry);
  }
}
