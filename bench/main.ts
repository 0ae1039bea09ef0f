import { readdirSync } from "node:fs";
import { parseArgs } from "node:util";
import { formatTable } from "../src/cli/output.ts";
import { findClosestMatch } from "../src/lib/closest-match.ts";

// Each file beside this one is a benchmark. Shared code is in subdirectories.
const BENCHMARK_NAMES = readdirSync(new URL(".", import.meta.url))
  .filter((file) => file.endsWith(".ts") && file !== "main.ts")
  .map((file) => file.slice(0, -".ts".length));

const { values, positionals } = parseArgs({ allowPositionals: true, options: { json: { type: "boolean" } } });

for (const name of positionals.filter((name) => !BENCHMARK_NAMES.includes(name))) {
  const suggestion = findClosestMatch(name, BENCHMARK_NAMES);
  console.error(
    `There is no benchmark ${name}. ${suggestion ? `Did you mean ${suggestion}?` : `There are: ${BENCHMARK_NAMES.join(", ")}.`}`,
  );
  process.exit(1);
}

const roundFigure = (value) =>
  typeof value === "number" && !Number.isInteger(value) ? Number(value.toPrecision(4)) : value;

for (const name of positionals.length > 0 ? positionals : BENCHMARK_NAMES) {
  console.error(`Running ${name}`);
  const { default: runBenchmark } = await import(`./${name}.ts`);
  const figures = (await runBenchmark()).map((figure) => ({
    ...figure,
    ours: roundFigure(figure.ours),
    baseline: roundFigure(figure.baseline ?? null),
  }));
  if (values.json) for (const figure of figures) console.log(JSON.stringify(figure));
  else {
    const rows = figures.map(({ name, ours, baseline, unit }) => [name, ours, baseline ?? "", unit]);
    console.log(`${formatTable(["Figure", "Claw", "Baseline", "Unit"], rows)}\n`);
  }
}
