import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { execaNode } from "execa";
import { generateItems } from "../fakes/backlog-items.ts";
import { CLAW_ENTRY_POINT } from "../fakes/claw-process.ts";
import { NO_RATE_LIMIT_VARIABLES } from "../fakes/environment.ts";
import { runCommentCommands, TYPICAL_SIZES } from "./load/busy-repository.ts";
import { type LoadEnvironment, withLoadEnvironment } from "./load/environment.ts";

async function runCliCommands(
  environment: LoadEnvironment,
  repo: string,
  scale: number,
  cluster: number[],
  measureDuration,
) {
  const { dataDir: cwd, variables } = environment;
  const items = [...generateItems(TYPICAL_SIZES.backlog * scale)];
  writeFileSync(join(cwd, "backlog.jsonl"), items.map((item) => JSON.stringify(item)).join("\n"));
  const job = { repo, cluster_id: "fonts", mode: "plan", allowed_actions: ["comment"], candidates: cluster };
  writeFileSync(join(cwd, "job.md"), `---\n${JSON.stringify(job)}\n---\n`);
  const { id } = (await environment.runs.list({}, { limit: 1000 })).find(
    ({ state, items }) => state === "done" && items.length > 2,
  );

  const argumentsByCommand = {
    "--help": "",
    similar: `backlog.jsonl ${items.length}`,
    sweep: "backlog.jsonl",
    backtest: "backlog.jsonl",
    "job validate": "job.md",
    "job render": "job.md",
    "job run": "job.md --dry-run",
    "runs list": "",
    "runs show": id,
    "runs watch": id,
    "ledger export": "",
    "ledger verify": "",
    backup: "backup.gz",
    pause: "--off",
  };
  const env = { ...variables, NODE_OPTIONS: undefined };
  for (const [name, args] of Object.entries(argumentsByCommand)) {
    await measureDuration(`claw ${name}`, () =>
      execaNode(CLAW_ENTRY_POINT, `${name} ${args}`.trim().split(" "), { cwd, env, nodeOptions: [] }),
    );
  }
}

// Rate limits are disabled: 100 closes would wait minutes for GitHub's limit, which would hide Claw's own time.
const measureCommands = (scale: number) =>
  withLoadEnvironment({ installations: 1, limits: false, env: NO_RATE_LIMIT_VARIABLES }, async (environment) => {
    const durations = new Map<string, number>();
    let claw: any;
    async function measureDuration(name: string, operation: () => Promise<unknown>) {
      await claw?.readUsage();
      const start = performance.now();
      await operation();
      durations.set(name, performance.now() - start);
      await claw.readUsage();
    }
    await measureDuration("claw serve", async () => {
      claw = await environment.startServer();
    });
    const { cluster } = await runCommentCommands(environment, environment.repos[0], scale, (name, operation) =>
      measureDuration(`/claw ${name}`, operation),
    );
    await runCliCommands(environment, environment.repos[0], scale, cluster, measureDuration);
    return durations;
  });

/** Measures each command on inputs of ten times the typical size, against the typical size. It includes the fakes' latency. */
export default async function benchmarkCommands() {
  const [typical, large] = [await measureCommands(1), await measureCommands(10)];
  const figures = [...large]
    .map(([name, ms]) => ({ name: `commands ${name}`, ours: ms, baseline: typical.get(name), unit: "ms" }))
    .sort((left, right) => right.ours - left.ours);
  return [{ ...figures[0], name: "commands" }, ...figures];
}
