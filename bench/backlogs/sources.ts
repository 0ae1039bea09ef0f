import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execaNode } from "execa";
import { generateItems } from "../../fakes/backlog-items.ts";
import { readBacklog } from "../../src/backlog/file.ts";
import type { BacklogItem } from "../../src/backlog/item.ts";
import { resolvePackagePath } from "../../src/lib/package-path.ts";

/** Yields the backlogs in CLAW_BENCH_BACKLOGS that have marked duplicates, or a generated one if it is not set. */
export async function* loadBacklogs(): AsyncGenerator<{ name: string; items: BacklogItem[] }> {
  const directory = process.env.CLAW_BENCH_BACKLOGS;
  if (!directory) {
    console.error("CLAW_BENCH_BACKLOGS is not set. Using a generated backlog, which measures speed but not quality.");
    yield { name: "generated", items: [...generateItems(10_000)] };
    return;
  }
  for (const file of readdirSync(directory).filter((name) => /\.jsonl?(\.gz)?$/.test(name))) {
    const items = await readBacklog(join(directory, file));
    if (items.some((item) => item.duplicateOf)) yield { name: file.split(".")[0], items };
  }
}

/** Runs a `claw` command on `items`, and returns its JSON output with the duration of the whole process. */
export async function runClawCommand(command: string, items: BacklogItem[], ...options: string[]) {
  const directory = mkdtempSync(join(tmpdir(), "claw-bench-"));
  try {
    const file = join(directory, "backlog.jsonl");
    writeFileSync(file, items.map((item) => JSON.stringify(item)).join("\n"));
    const run = await execaNode(resolvePackagePath("src/cli/main.ts"), [command, file, ...options, "--json"]);
    return { ...JSON.parse(run.stdout), seconds: run.durationMs / 1000 };
  } finally {
    rmSync(directory, { recursive: true });
  }
}

export const computePercentile = (values: number[], fraction: number): number =>
  values.toSorted((a, b) => a - b)[Math.floor(values.length * fraction)];
