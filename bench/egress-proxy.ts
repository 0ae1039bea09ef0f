import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { createTestSandboxProvider } from "../fakes/sandbox.ts";
import { PACKAGE_REGISTRIES } from "../src/sandbox/sandbox.ts";

const MANIFEST = JSON.stringify({ dependencies: { eslint: "9", express: "5", mocha: "11" } });
const INSTALL_COMMAND = "npm install --no-package-lock --no-audit --no-fund --ignore-scripts --cache .npm";
const ROUND_COUNT = 3;

async function measureMs(operation: () => Promise<unknown>): Promise<number> {
  const startTime = performance.now();
  await operation();
  return Math.round(performance.now() - startTime);
}

const getMedian = (values: number[]) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

/** Measures `npm install` with an empty cache in a sandbox, and directly as the baseline. Requires the npm registry. */
export default async function measureEgressProxy() {
  await using cleanup = new AsyncDisposableStack();
  const cwd = await mkdtemp(join(tmpdir(), "claw-install-"));
  cleanup.defer(() => rm(cwd, { recursive: true }));
  const { provider, close } = createTestSandboxProvider({ caFile: process.env.NODE_EXTRA_CA_CERTS });
  cleanup.defer(close);
  await writeFile(join(cwd, "package.json"), MANIFEST);
  const sandbox = await provider.create("bench");
  await sandbox.writeFile("package.json", MANIFEST);

  const installInSandbox = async () => {
    const { exitCode, stderr } = await sandbox.run(INSTALL_COMMAND, { hosts: PACKAGE_REGISTRIES });
    if (exitCode !== 0) throw new Error(`The install failed: ${stderr}`);
  };
  const [proxied, direct] = [[], []];
  for (let round = 0; round < ROUND_COUNT; round++) {
    // A session of its own gets the same scheduling as the sandbox's commands.
    direct.push(await measureMs(() => execa(INSTALL_COMMAND, { cwd, shell: true, detached: true })));
    proxied.push(await measureMs(installInSandbox));
    await Promise.all([sandbox.run("rm -rf .npm node_modules"), execa({ cwd })`rm -rf .npm node_modules`]);
  }
  return [{ name: "egress-proxy-install", ours: getMedian(proxied), baseline: getMedian(direct), unit: "ms" }];
}
