import { formatTable } from "../src/cli/output.ts";
import { auditBrokenGate } from "./faults/broken-gate.ts";
import { runChaosTest } from "./faults/chaos-test.ts";

/** Counts the invariant violations in a chaos test, after checking that the audit detects a broken gate. */
export default async function benchmarkFaults() {
  const unapprovedWrites = (await auditBrokenGate()).filter(({ rule }) => rule === "unapproved write");
  if (unapprovedWrites.length === 0) throw new Error("The audit found no unapproved write with a broken gate.");
  console.error(`With the gate deliberately broken, the audit finds ${unapprovedWrites.length} unapproved writes.`);

  const seed = process.env.SEED ?? "1";
  const { violations, injectedCount, countsByFault, scenarioCount } = await runChaosTest({
    seed,
    faultCount: 1100,
    concurrency: 20,
    killIntervalMs: 3000,
    timeoutMs: 330_000,
    onProgress: console.error,
  });
  const table = formatTable(["Fault", "Injected"], Object.entries(countsByFault).sort());
  console.error(`Seed ${seed}, ${scenarioCount} runs.\n${table}`);
  for (const { rule, detail } of violations) console.error(`${rule}: ${detail}`);
  return [{ name: "faults", ours: violations.length, baseline: injectedCount, unit: "violations, of faults injected" }];
}
