import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { BUGS, createBacklogItem, createBugItems, getDayTimestamp, REWORDED_BUGS } from "../../fakes/backlog-items.ts";
import { runCli } from "../support/cli.ts";

const directory = mkdtempSync(join(tmpdir(), "claw-cli-"));
afterAll(() => rmSync(directory, { recursive: true }));

const file = join(directory, "issues.json");
const items = [
  ...createBugItems(),
  createBacklogItem(9, ...REWORDED_BUGS[0], { state: "closed", closedAt: getDayTimestamp(10), duplicateOf: 1 }),
  createBacklogItem(11, `${BUGS[2][0]}\u001b[H`, BUGS[2][1]),
];
writeFileSync(file, JSON.stringify(items.toReversed()));

const runCliJson = async (...args) => JSON.parse((await runCli([...args, "--json"])).stdout);

test("similar and backtest give the same earlier items", async () => {
  const [{ candidates }, { queries }] = await Promise.all([
    runCliJson("similar", file, "9"),
    runCliJson("backtest", file),
  ]);
  expect(candidates).toHaveLength(8);
  expect(candidates[0]).toMatchObject({ number: 1, score: expect.any(Number) });
  expect(queries).toEqual([{ number: 9, candidates: candidates.map(({ number }) => number), ms: expect.any(Number) }]);
});

test("similar reports that no earlier item is similar", async () => {
  expect((await runCli(["similar", file, "#8"])).stdout).toMatch(/^Nothing similar was filed before #8/);
});

test("sweep prints a table in which titles have no control characters, or JSON", async () => {
  const { stdout } = await runCli(["sweep", file]);
  expect(stdout).toMatch(/% +#3 +Login fails behind a proxy\n +#11 .*\n\n1 cluster among 9 open items/);
  expect(stdout).not.toContain("\u001b");
  expect((await runCliJson("sweep", file, "--all")).clusters).toContainEqual({
    canonical: 1,
    members: [1, 9],
    score: expect.any(Number),
  });
});

test("backtest compares Claw with full-text search", async () => {
  expect((await runCli(["backtest", file])).stdout).toMatch(
    /Claw +1 \(100%\).*\nTuned full-text search \(BM25\) +1 \(100%\)/,
  );
});

test.each([
  [["similar", file, "10"], /There is no #10 in/],
  [["similar", file, "ten"], /number/],
  [["sweep", file, "--share", "20"], /such as 0.2/],
  [["backtest", "LICENSE"], /Cannot read LICENSE: line 1/],
])("reports an invalid argument: %#", async (args, message) => {
  expect(await runCli(args)).toMatchObject({ exitCode: 1, stdout: "", stderr: expect.stringMatching(message) });
});

test("labels predicts for unlabelled issues, and backtest --labels measures each label", async () => {
  const labelledFile = join(directory, "labelled.json");
  const history = Array.from({ length: 20 }, (_, index) =>
    createBacklogItem(index + 1, ...BUGS[index % 2], { labels: [index % 2 ? "area-b" : "area-a"] }),
  );
  writeFileSync(labelledFile, JSON.stringify([...history, createBacklogItem(21, ...REWORDED_BUGS[0])]));
  const [{ issues }, backtest, failure] = await Promise.all([
    runCliJson("labels", labelledFile),
    runCli(["backtest", labelledFile, "--labels"]),
    runCli(["labels", file]),
  ]);
  expect(issues.map(({ number, labels }) => [number, labels[0].name])).toEqual([[21, "area-a"]]);
  expect(backtest.stdout).toMatch(/tested on the next 4\..*area-a +2 +100% +100% +-/s);
  expect(failure).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("has a label to learn from") });
});
