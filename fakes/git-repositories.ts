import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { GitMirrorCache } from "../src/git/mirror-cache.ts";

const env = {
  PATH: process.env.PATH,
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_CONFIG_NOSYSTEM: "1",
  // Skips the maintenance process after each commit, and fsync.
  GIT_CONFIG_PARAMETERS: "'maintenance.auto=false' 'core.fsync=none'",
  GIT_AUTHOR_NAME: "Author",
  GIT_AUTHOR_EMAIL: "author@example.com",
  GIT_COMMITTER_NAME: "Author",
  GIT_COMMITTER_EMAIL: "author@example.com",
};

/** Creates real git repositories and their mirrors in a temporary directory. */
export function createGitFixture() {
  const directory = mkdtempSync(join(tmpdir(), "claw-git-"));
  let sequenceNumber = 0;
  /** Each call returns an empty cache, which simulates another machine. */
  const createMirrorCache = () => new GitMirrorCache(join(directory, `mirrors-${++sequenceNumber}`));

  /** Creates a repository whose first commit, on `trunk`, contains the files that `script` writes. */
  function createRepository(script: string) {
    const path = join(directory, `origin-${++sequenceNumber}`);
    mkdirSync(path);
    const runShellRaw = (command: string, input?: Buffer | string) =>
      execFileSync("bash", ["-ec", command], { cwd: path, env, input, stdio: "pipe", maxBuffer: 2 ** 28 });
    const runShell = (command: string, input?: Buffer | string) => runShellRaw(command, input).toString().trim();
    const createCommit = (command: string, message = "Edit") =>
      runShell(`${command}\ngit add -A; git commit -q --allow-empty -m '${message}'; git rev-parse HEAD`);
    const base = createCommit(`git init -q --template= -b trunk\n${script}`, "Start");
    const remote = { id: sequenceNumber, url: path, getToken: async () => "token" };
    return { path, base, remote, runShell, runShellRaw, createCommit, mirror: createMirrorCache().getMirror(remote) };
  }

  return {
    directory,
    createMirrorCache,
    createRepository,
    close: () => rmSync(directory, { recursive: true, force: true }),
  };
}

/** Returns a script that writes `fileCount` small files, 25 per directory. */
export function buildFileGeneratorScript(fileCount: number) {
  return `mkdir -p $(seq -f 'src/%g' 0 ${Math.floor((fileCount - 1) / 25)})
    for ((i = 0; i < ${fileCount}; i++)); do echo "export const value = $i;" >src/$((i / 25))/$i.js; done`;
}
