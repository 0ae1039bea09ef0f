import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { createTestSandboxProvider } from "../fakes/sandbox.ts";
import { measureMedianMs } from "./sandboxes/timing.ts";

const SAMPLE_COUNT = 51;
const DELAYS_MS = { "sandbox-command": 100, "sandbox-command-back-to-back": 0 };
const BASELINE_ARGS = "--unshare-all --cap-drop ALL --clearenv --ro-bind / / --proc /proc --dev /dev /bin/true".split(
  " ",
);

/**
 * Measures a no-op command in the local sandbox, both after a delay (as between a model's tool calls) and back to
 * back. The baseline starts bubblewrap without any of Claw's setup.
 */
export default async function measureSandboxCommand() {
  await using cleanup = new AsyncDisposableStack();
  const { provider, close } = createTestSandboxProvider();
  cleanup.defer(close);
  const sandbox = await provider.create("bench");
  const figures = [];
  for (const [name, delayMs] of Object.entries(DELAYS_MS)) {
    const ours = await measureMedianMs(() => sandbox.run(["true"]), SAMPLE_COUNT, delayMs);
    const baseline = await measureMedianMs(() => promisify(execFile)("bwrap", BASELINE_ARGS), SAMPLE_COUNT, delayMs);
    figures.push({ name, ours: Number(ours.toFixed(1)), baseline: Number(baseline.toFixed(1)), unit: "ms" });
  }
  return figures;
}
