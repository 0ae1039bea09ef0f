// Each input is, or would expand to be, larger than the memory that the process may use.
import { deflateSync } from "node:zlib";
import { execa } from "execa";
import { afterAll, expect, it } from "vitest";
import { createGitFixture } from "../../fakes/git-repositories.ts";
import { buildSubprocessArgs, createTestSandboxProvider } from "../../fakes/sandbox.ts";

const MAX_RSS_MEGABYTES = 400;

const fixture = createGitFixture();
const sandboxes = createTestSandboxProvider();
afterAll(async () => {
  await sandboxes.close();
  fixture.close();
});

/**
 * Evaluates each expression in one process with a small heap, and returns its value or error message. Buffers are
 * allocated outside the heap, so the peak RSS is checked too.
 */
async function evaluateWithMemoryLimit(setupScript: string, expressions: Record<string, string>) {
  const statements = Object.entries(expressions).map(
    ([name, expression]) => `outcomes.${name} = await (${expression}).catch((error) => error.message);`,
  );
  const script = `${setupScript}; const outcomes = {}; ${statements.join("\n")}
    const peak = /VmHWM:\\s*(\\d+) kB/.exec((await import("node:fs")).readFileSync("/proc/self/status", "utf8"));
    console.log(JSON.stringify({ outcomes, megabytes: peak[1] / 1024 }));`;
  const args = buildSubprocessArgs("local", { directory: sandboxes.directory }, script);
  const { outcomes, megabytes } = JSON.parse(
    (await execa(process.execPath, ["--max-old-space-size=64", ...args])).stdout,
  );
  expect(megabytes).toBeLessThan(MAX_RSS_MEGABYTES);
  return outcomes;
}

const matchSubstring = (limit: string) => expect.stringContaining(limit);

it("enforces the limits on output, command length and file size", async () => {
  const outcomes = await evaluateWithMemoryLimit('const sandbox = await provider.create("run"); const lengths = []', {
    output: 'sandbox.run("head -c 450M /dev/zero").then(({ stdout, truncated }) => [stdout.length >> 20, truncated])',
    line: 'sandbox.run("head -c 100M /dev/zero", { onLine: (line) => lengths.push(line.length >> 20) }).then(() => lengths)',
    script: 'sandbox.run("x".repeat(127 * 1024 + 1))',
    read: 'sandbox.run("truncate -s 3G huge").then(() => sandbox.readFile("huge"))',
    write: 'sandbox.writeFile("huge", Buffer.alloc(2 ** 31 + 1))',
    fileSize: 'sandbox.run("truncate -s 5G huge; stat -c %s huge").then(({ stdout }) => stdout / 2 ** 30)',
  });
  expect(outcomes).toEqual({
    output: [1, true],
    line: [8],
    script: matchSubstring("127 KiB"),
    read: matchSubstring(`limit of ${64 * 2 ** 20} bytes`),
    write: matchSubstring(`limit of ${2 ** 31} bytes`),
    fileSize: 3,
  });
});

/** Builds a pack with one delta of a few bytes that describes a 32 GB file. */
function buildHugeDeltaPack(): string {
  const delta = Buffer.of(0x01, 0x80, 0x80, 0x80, 0x80, 0x80, 0x01);
  const header = Buffer.concat([Buffer.from("PACK"), Buffer.of(0, 0, 0, 2, 0, 0, 0, 1, 0x70 | delta.length)]);
  return Buffer.concat([header, Buffer.alloc(20), deflateSync(delta), Buffer.alloc(20)]).toString("base64");
}

it("rejects a change over each limit, on capture and on import", async () => {
  const { base, path, runShell, runShellRaw } = fixture.createRepository("echo 1 >a");
  // Nine nested trees, each with ten entries for the previous one.
  const tree = runShell(String.raw`t=$(git mktree </dev/null); name=$(printf %0200d)
    for _ in {1..9}; do t=$(for i in {0..9}; do printf '040000 tree %s\t%s\n' $t $name$i; done | git mktree); done; echo $t`);
  const billionPaths = {
    base,
    tree,
    pack: runShellRaw("git pack-objects -q --revs --stdout", `${tree}\n`).toString("base64"),
  };

  const setupScript = `
    const { GitMirrorCache } = await import("./src/git/mirror-cache.ts");
    const { Workspace } = await import("./src/sandbox/workspace/workspace.ts");
    const { importChange } = await import("./src/git/changes.ts");
    const mirror = new GitMirrorCache("${fixture.directory}/mirrors").getMirror({ id: 1, url: "${path}", getToken: async () => "t" });
    const workspace = await Workspace.checkout(await provider.create("run"), mirror, { commit: "${base}" });
    const getCaptureError = async (command) => (await workspace.run(command)).captureError`;
  const outcomes = await evaluateWithMemoryLimit(setupScript, {
    bytes: 'getCaptureError("truncate -s 3G a new")',
    files: 'getCaptureError("rm a new; seq 3000 | xargs touch")',
    atTheLimit: 'getCaptureError("rm 1").then((message) => message ?? "accepted")',
    delta: `importChange(mirror, ${JSON.stringify({ base, tree, pack: buildHugeDeltaPack() })})`,
    paths: `importChange(mirror, ${JSON.stringify(billionPaths)})`,
  });
  expect(outcomes).toEqual({
    bytes: matchSubstring("20 MB"),
    files: matchSubstring("3,000 files"),
    atTheLimit: "accepted",
    delta: matchSubstring("20 MB"),
    paths: matchSubstring("too many paths"),
  });
});
