import { execa } from "execa";
import { startE2b } from "../../fakes/e2b/index.ts";
import { createGitFixture } from "../../fakes/git-repositories.ts";
import { buildSubprocessArgs, createTestSandboxProvider } from "../../fakes/sandbox.ts";
import { BYTES_PER_MB } from "./redis-info.ts";

const FILE_COUNT = 100;

/** Measures how far a checkout of 200 MB of incompressible files raises the peak RSS of a new process. */
export async function measureCheckoutMemory() {
  await using cleanup = new AsyncDisposableStack();
  const fixture = cleanup.adopt(createGitFixture(), ({ close }) => close());
  const { directory } = cleanup.adopt(createTestSandboxProvider(), ({ close }) => close());
  const e2b = cleanup.adopt(await startE2b(), ({ close }) => close());
  e2b.setRecording(false);
  const { path, base } = fixture.createRepository(
    `git config core.compression 0; git config pack.window 0; head -c 200MB /dev/urandom | split -b ${200 / FILE_COUNT}MB`,
  );
  const script = `
    const { GitMirrorCache } = await import("./src/git/mirror-cache.ts");
    const { Workspace } = await import("./src/sandbox/workspace/workspace.ts");
    const mirror = new GitMirrorCache("${fixture.directory}/cache").getMirror({ id: 1, url: "${path}", getToken: async () => "t" });
    const sandbox = await provider.create("bench");
    const idleBytes = process.memoryUsage.rss();
    const workspace = await Workspace.checkout(sandbox, mirror, { commit: "${base}" });
    const { result } = await workspace.run("ls | wc -l");
    if (Number(result.stdout) !== ${FILE_COUNT}) throw new Error("The checkout is incomplete.");
    const status = (await import("node:fs")).readFileSync("/proc/self/status", "utf8");
    console.log(/VmHWM:\\s*(\\d+)/.exec(status)[1] * 1024 - idleBytes);
    await sandbox.destroy();`;

  const figures = [];
  const providerOptions = { local: { directory }, e2b: { ...e2b.connection, deployment: "bench", template: "base" } };
  for (const kind of ["local", "e2b"] as const) {
    const { stdout } = await execa(process.execPath, buildSubprocessArgs(kind, providerOptions[kind], script));
    figures.push({ name: `growth-checkout-${kind}`, ours: Number(stdout) / BYTES_PER_MB, unit: "MB above idle" });
  }
  return figures;
}
