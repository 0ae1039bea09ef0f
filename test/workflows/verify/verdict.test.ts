import * as fc from "fast-check";
import { expect, it } from "vitest";
import { type Commit, type CommitStatus, MAX_SKIP_COUNT } from "../../../src/workflows/verify/bisect.ts";
import { computeVerdict } from "../../../src/workflows/verify/verdict.ts";

const STATUSES: Record<string, CommitStatus> = { F: "failing", P: "passing", "?": "inconclusive" };

/** Maps each commit to its status in successive attempts, followed by its parents. The last commit is the tip. */
type Graph = Record<string, [statuses: string, ...parents: string[]]>;

const createLinearGraph = (statuses: string | string[]): Graph =>
  Object.fromEntries([...statuses].map((status, index) => [`c${index}`, index ? [status, `c${index - 1}`] : [status]]));

async function verifyGraph(graph: Graph, reportedCommits: [string, ...string[]] = ["c0"], releases: string[] = []) {
  const getParents = (sha: string) => graph[sha].slice(1);
  let runCount = 0;
  const verdict = await computeVerdict(
    {
      async probeCommit(sha, attempt) {
        runCount++;
        const [statuses] = graph[sha];
        return STATUSES[statuses[attempt - 1] ?? statuses.at(-1)];
      },
      async listFirstParents(oldCommit, newCommit) {
        const excluded = new Set([oldCommit]);
        for (const sha of excluded) for (const parent of getParents(sha)) excluded.add(parent);
        const commits: Commit[] = [];
        for (let sha = newCommit; sha && !excluded.has(sha); [sha] = getParents(sha)) {
          commits.push({ sha, parents: getParents(sha) });
        }
        return commits.reverse();
      },
      listEarlierReleases: async () => releases,
    },
    { reportedCommits, tip: Object.keys(graph).at(-1) },
  );
  return { verdict, runCount };
}

const createBoundary = (oldCommit: string, newCommit: string, candidateCount = 1) => ({
  oldCommit,
  newCommit,
  candidateCount,
});

it("finds the fix in at most log2(commits) + 6 runs", () =>
  fc.assert(
    fc.asyncProperty(
      fc.integer({ min: 1, max: 300 }),
      fc.integer({ min: 1, max: 300 }),
      async (failingCount, passingCount) => {
        const graph = createLinearGraph("F".repeat(failingCount) + "P".repeat(passingCount));
        const { verdict, runCount } = await verifyGraph(graph);
        expect(verdict).toEqual({
          type: "fixed",
          boundary: createBoundary(`c${failingCount - 1}`, `c${failingCount}`),
        });
        expect(runCount).toBeLessThanOrEqual(Math.log2(failingCount + passingCount - 1) + 6);
      },
    ),
  ));

it("returns the narrowest range, whichever commits are inconclusive", () => {
  const generateStatuses = (status: string) => fc.string({ unit: fc.constantFrom(status, "?"), maxLength: 10 });
  return fc.assert(
    fc.asyncProperty(generateStatuses("F"), generateStatuses("P"), async (before, after) => {
      const statuses = `F${before}${after}P`;
      const [low, high] = [statuses.lastIndexOf("F"), statuses.indexOf("P")];
      const { verdict } = await verifyGraph(createLinearGraph(statuses));
      expect(verdict).toEqual({ type: "fixed", boundary: createBoundary(`c${low}`, `c${high}`, high - low) });
    }),
  );
});

it("gives a range instead of probing every commit of a long broken period", async () => {
  const { verdict, runCount } = await verifyGraph(createLinearGraph(`FFF${"?".repeat(500)}PPP`));
  expect(verdict).toEqual({ type: "fixed", boundary: createBoundary("c2", "c503", 501) });
  expect(runCount).toBeLessThan(MAX_SKIP_COUNT + 10);
});

it.each<[string, Graph, object]>([
  [
    "a fix inside a merged branch",
    { c0: ["F"], b1: ["F", "c0"], b2: ["P", "b1"], b3: ["P", "b2"], c1: ["F", "c0"], m: ["P", "c1", "b3"] },
    createBoundary("b1", "b2"),
  ],
  [
    "a fix in the merge itself",
    { c0: ["F"], b1: ["F", "c0"], c1: ["F", "c0"], m: ["P", "c1", "b1"] },
    createBoundary("c1", "m"),
  ],
  [
    "the merge of a branch that predates the bug",
    { root: ["P"], c0: ["F", "root"], b1: ["P", "root"], m: ["P", "c0", "b1"] },
    createBoundary("c0", "m"),
  ],
  [
    "a fix after a release on its own branch",
    { root: ["F"], c0: ["F", "root"], c1: ["P", "root"], c2: ["P", "c1"] },
    createBoundary("root", "c1"),
  ],
])("finds %s", async (_, graph, boundary) => {
  expect((await verifyGraph(graph)).verdict).toEqual({ type: "fixed", boundary });
});

it.each<[string[], object]>([
  [["P", "P"], { type: "not-reproduced" }],
  [["F", "F"], { type: "reproduced" }],
  [["?", "F"], { type: "reproduced" }],
  [["P", "P", "F", "F"], { type: "reproduced", boundary: createBoundary("c1", "c2") }],
  [["?", "P"], { type: "inconclusive", commit: "c0" }],
  [["F", "?"], { type: "inconclusive", commit: "c1" }],
  [["F", "FP", "P", "P"], { type: "flaky", commit: "c1" }],
  [["F", "F", "PF", "P"], { type: "flaky", commit: "c2" }],
  [["F", "P", "PF"], { type: "flaky", commit: "c2" }],
  [["F", "FP"], { type: "flaky", commit: "c1" }],
  [["PF", "P"], { type: "flaky", commit: "c0" }],
])("judges the history %j as %j", async (statuses, verdict) => {
  expect((await verifyGraph(createLinearGraph(statuses))).verdict).toEqual(verdict);
});

it("tries the day of the report if the named release passes", async () => {
  const { verdict } = await verifyGraph(createLinearGraph("PFFP"), ["c0", "c1"]);
  expect(verdict).toEqual({ type: "fixed", boundary: createBoundary("c2", "c3") });
});

it("bisects from an earlier release that passes", async () => {
  const { verdict } = await verifyGraph(createLinearGraph("PPF?FFF"), ["c5"], ["c4", "c3", "c0"]);
  expect(verdict).toEqual({ type: "reproduced", boundary: createBoundary("c1", "c2") });
});

it("names no fix for a bug that only a release branch has", async () => {
  const { verdict } = await verifyGraph({ root: ["P"], c0: ["F", "root"], c1: ["P", "root"] });
  expect(verdict).toEqual({ type: "other-branch" });
});
