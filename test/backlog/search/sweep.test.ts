import * as fc from "fast-check";
import { expect, test } from "vitest";
import {
  BUGS,
  buildIndex,
  createBacklogItem,
  createBugItems,
  drainGenerator,
  generateItems,
  getDayTimestamp,
  REWORDED_BUGS,
  renderIssueForm,
  renderPlainTemplate,
} from "../../../fakes/backlog-items.ts";
import { findCandidates } from "../../../src/backlog/search/candidates.ts";
import { ClusterBuilder } from "../../../src/backlog/search/clustering.ts";
import { clusterBacklog } from "../../../src/backlog/search/sweep.ts";

const findClusterMembers = (items, options = {}) =>
  drainGenerator(clusterBacklog(buildIndex(items), options)).map((cluster) => cluster.members);
const createPullRequest = (number, title, overrides) =>
  createBacklogItem(number, title, "", { kind: "pr", ...overrides });

const templates = {
  "without a template": (title, body) => [title, body],
  "on an issue form": (title, body) => [title, renderIssueForm(body)],
  "on a plain template": (title, body) => [title, renderPlainTemplate(body)],
  "with one title prefix": (title, body) => [`[Bug]: Desktop app (Windows): ${title}`, body],
  "with a prefix and a template": (title, body) => [
    `[Bug]: Desktop app (Windows): ${title}`,
    renderPlainTemplate(body),
  ],
};

test.each(Object.entries(templates))(
  "different bugs %s do not cluster, but two reports of one bug do",
  (_, applyTemplate) => {
    const createItems = (texts) => texts.map((text, index) => createBacklogItem(index + 1, ...applyTemplate(...text)));
    for (const count of [2, 3, 8]) expect(findClusterMembers(createItems(BUGS.slice(0, count)))).toEqual([]);
    expect(findClusterMembers(createItems([...BUGS, REWORDED_BUGS[0]]))).toEqual([[1, 9]]);
  },
);

test.each([2, 3, 40])(
  "%i identical reports, created at the same time, form one cluster in an otherwise empty backlog",
  (count) => {
    const items = Array.from({ length: count }, (_, index) =>
      createBacklogItem(index + 1, ...BUGS[0], { createdAt: getDayTimestamp(0) }),
    );
    expect(findClusterMembers(items)).toEqual([items.map(({ number }) => number)]);
  },
);

test("clusters issues with equal titles regardless of their bodies, unless the title is short", () => {
  const createItemsWithTitle = (title) => [
    createBacklogItem(1, title, BUGS[0][1]),
    createBacklogItem(900, title, BUGS[1][1]),
  ];
  const others = createBugItems().slice(2);
  expect(findClusterMembers([...others, ...createItemsWithTitle("Error while running nmake")])).toEqual([[1, 900]]);
  expect(findClusterMembers([...others, ...createItemsWithTitle("Bug report")])).toEqual([]);
});

test("a pull request is not the duplicate of the issue that it fixes", () => {
  expect(
    findClusterMembers(
      [createBacklogItem(1, ...BUGS[0]), createBacklogItem(2, ...BUGS[0], { kind: "pr", closes: [1] })],
      { fraction: 1 },
    ),
  ).toEqual([]);
});

test("pull requests cluster by the issue that they close and the files that they touch", () => {
  const createBacklog = (first, second) => [
    ...createBugItems(),
    createPullRequest(9, "Subset fonts before writing", first),
    createPullRequest(10, "Guard the glyph table", second),
  ];
  const change = { closes: [1], files: ["src/pdf/fonts.ts"] };
  expect(findClusterMembers(createBacklog(change, change))).toEqual([[9, 10]]);
  expect(findClusterMembers(createBacklog(change, { closes: [2], files: ["src/theme.ts"] }))).toEqual([]);
});

test("includes closed items only with `includeClosed`", () => {
  const items = [
    createBacklogItem(1, ...BUGS[0], { state: "closed", closedAt: getDayTimestamp(2) }),
    createBacklogItem(3, ...BUGS[0]),
  ];
  expect(findClusterMembers(items)).toEqual([]);
  expect(findClusterMembers(items, { includeClosed: true })).toEqual([[1, 3]]);
});

test("clusters the requested fraction of the items, in descending order of score", () => {
  const clusters = drainGenerator(
    clusterBacklog(buildIndex([...generateItems(200, 30)]), { includeClosed: true, fraction: 0.3 }),
  );
  const members = clusters.flatMap((cluster) => cluster.members);
  expect([60, 61]).toContain(new Set(members).size);
  expect(members).toHaveLength(new Set(members).size);
  expect(clusters).toEqual(clusters.toSorted((a, b) => b.score - a.score));
});

test("finds candidates of the same kind among earlier, later and closed items, excluding distinct pairs", () => {
  const index = buildIndex([
    ...createBugItems(),
    createBacklogItem(9, ...REWORDED_BUGS[0]),
    createBacklogItem(10, ...REWORDED_BUGS[1], { state: "closed", closedAt: getDayTimestamp(11) }),
    createBacklogItem(11, ...REWORDED_BUGS[0], { kind: "pr" }),
  ]);
  const findNumbers = (distinct) => findCandidates(index, 9, 2, distinct).map(({ number }) => number);
  expect(new Set(findNumbers([]))).toEqual(new Set([1, 10]));
  expect(findNumbers([[10, 9]])).not.toContain(10);
});

test("for any links, each member matches its canonical item and no cluster contains a distinct pair", async () => {
  const pairs = fc.array(
    fc.tuple(fc.nat(9), fc.nat(9)).filter(([a, b]) => a !== b),
    { maxLength: 30 },
  );
  const scorer = { isOlder: (a, b) => a < b, computeProbability: (later, earlier) => (later - earlier <= 3 ? 1 : 0) };
  const property = fc.property(pairs, pairs, (links, distinct) => {
    const builder = new ClusterBuilder(scorer, distinct.slice(0, 4));
    for (const [a, b] of links) builder.linkItems(a, b, 0.5);
    for (const { canonical, members } of builder.listClusters()) {
      expect(members[0]).toBe(canonical);
      expect(members.at(-1) - canonical).toBeLessThanOrEqual(3);
      expect(distinct.slice(0, 4).some((pair) => pair.every((number) => members.includes(number)))).toBe(false);
    }
  });
  await fc.assert(property, { seed: 1 });
});
