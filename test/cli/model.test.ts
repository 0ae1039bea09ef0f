import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { createBacklogItem, createBugItems, getDayTimestamp, REWORDED_BUGS } from "../../fakes/backlog-items.ts";
import { createBacklogOracle } from "../../fakes/model/duplicates.ts";
import { startModel } from "../../fakes/model/index.ts";
import { runCli } from "../support/cli.ts";

const createDuplicate = (number: number, index: number, overrides = {}) =>
  createBacklogItem(number, REWORDED_BUGS[index][0], REWORDED_BUGS[index][1], { duplicateOf: 1, ...overrides });

const items = [
  ...createBugItems(),
  createDuplicate(9, 0, { state: "closed", closedAt: getDayTimestamp(10) }),
  createDuplicate(11, 1),
];
const directory = mkdtempSync(join(tmpdir(), "claw-cli-"));
writeFileSync(join(directory, "issues.json"), JSON.stringify(items.with(-1, { ...items.at(-1), duplicateOf: null })));
const model = await startModel({ oracle: createBacklogOracle(items) });
afterAll(async () => {
  await model.close();
  rmSync(directory, { recursive: true });
});

const runModelCommand = (command: string, ...args: string[]) =>
  runCli([command, "issues.json", "--model", ...args], {
    cwd: directory,
    env: { OPENAI_API_KEY: model.apiKey, OPENAI_BASE_URL: model.baseUrl },
  });

test("sweep --model prints the estimate and the report, with no App or Redis", async () => {
  const { stdout, stderr } = await runModelCommand("sweep");
  expect(stderr).toContain("Checking 9 open items");
  expect(stdout.match(/\(#\d+\) as a duplicate of #\d+/g)).toEqual(["(#11) as a duplicate of #1"]);
});

test("backtest --model reports recall, matches on other issues and cost", async () => {
  const { recall, otherMatchRate, costPerIssue } = JSON.parse((await runModelCommand("backtest", "--json")).stdout);
  expect([recall, otherMatchRate]).toEqual([1, 1 / 9]);
  expect(costPerIssue.tokens).toBeGreaterThan(0);
});
