import * as fc from "fast-check";

import { describe, expect, test } from "vitest";
import {
  BUGS,
  buildIndex,
  createBacklogItem,
  createBugItems,
  drainGenerator,
  generateItems,
  getDayTimestamp,
  REWORDED_BUGS,
} from "../../../fakes/backlog-items.ts";
import { UNKNOWN_CREATED_AT } from "../../../src/backlog/item.ts";
import { runBacktest } from "../../../src/backlog/search/backtest.ts";
import { Bm25Index } from "../../../src/backlog/search/bm25.ts";
import { findSimilarItems, MIN_DISPLAY_SCORE, searchItems } from "../../../src/backlog/search/ranker.ts";

const rankLastItem = (items) => findSimilarItems(buildIndex(items), items.at(-1).number);
const getNumbers = (matches) => matches.map((match) => match.number);

describe("finds the earlier report", () => {
  const formatStackTrace = (home, line) =>
    `\`\`\`\nTypeError: cannot read glyphTable of undefined\n    at subsetFont (${home}/app/fonts.js:${line}:9)\n\`\`\``;
  test.each([
    ["from a paraphrase", BUGS[0], REWORDED_BUGS[0]],
    ["by an identifier's parts", ["readConfigFile hangs on symlinks", ""], ["Read config file hangs on a symlink", ""]],
    [
      "by a stack trace",
      ["Export is broken", formatStackTrace("/home/a", 31)],
      ["Nothing happens on save", formatStackTrace("/opt/b", 38)],
    ],
    [
      "in Chinese",
      ["导出PDF时程序崩溃", "文档包含嵌入字体时会崩溃。"],
      ["编辑器导出PDF崩溃", "文档里有嵌入字体就崩溃。"],
    ],
    [
      "in Japanese",
      ["保存すると文字化けする", "ファイルを保存すると文字化けします。"],
      ["ファイル保存で文字化け", "保存後に文字化けが起きる。"],
    ],
  ])("%s", (_, [title, body], [laterTitle, laterBody]) => {
    const others = [
      ...createBugItems().slice(1),
      createBacklogItem(9, "重启后深色主题失效"),
      createBacklogItem(10, "ログインできません"),
    ];
    const [best, next] = rankLastItem([
      ...others,
      createBacklogItem(11, title, body),
      createBacklogItem(12, laterTitle, laterBody),
    ]);
    expect(best.number).toBe(11);
    expect(best.score).toBeGreaterThan(MIN_DISPLAY_SCORE);
    expect(next.score).toBeLessThan(MIN_DISPLAY_SCORE);
  });

  test("in a backlog saved without dates", () => {
    const items = [...createBugItems(), createBacklogItem(9, ...REWORDED_BUGS[0])].map((item) => ({
      ...item,
      createdAt: UNKNOWN_CREATED_AT,
    }));
    expect(rankLastItem(items)[0].number).toBe(1);
  });
});

test("returns ten items even if all score below the display threshold", () => {
  const matches = rankLastItem([...generateItems(30), createBacklogItem(31, "Add a Welsh translation")]);
  expect(matches).toHaveLength(10);
  expect(matches[0].score).toBeLessThan(MIN_DISPLAY_SCORE);
});

test("prefers an open item to an identical one that was closed long ago", () => {
  const [title, body] = BUGS[0];
  const closed = createBacklogItem(2, title, body, { state: "closed", closedAt: getDayTimestamp(3) });
  expect(
    rankLastItem([createBacklogItem(1, title, body), closed, createBacklogItem(400, "PDF export problem")])[0].number,
  ).toBe(1);
});

test("ranks one member per known duplicate group, and tolerates a cycle of marks", () => {
  const createClosedDuplicate = (number, duplicateOf) =>
    createBacklogItem(number, ...BUGS[0], { state: "closed", closedAt: getDayTimestamp(12), duplicateOf });
  const loop = [createClosedDuplicate(5, 6), createClosedDuplicate(6, 5)].map((item) => ({
    ...item,
    title: "Export",
    body: "",
  }));
  const index = buildIndex([
    ...createBugItems().slice(0, 4),
    ...loop,
    createClosedDuplicate(9, 1),
    createClosedDuplicate(10, 9),
    createBacklogItem(20, ...REWORDED_BUGS[0]),
  ]);
  expect(
    getNumbers(findSimilarItems(index, 20, { limit: 3 })).filter((number) => [1, 9, 10].includes(number)),
  ).toHaveLength(1);
});

test("excludes an item that a maintainer marked as distinct", () => {
  const index = buildIndex([...createBugItems(), createBacklogItem(9, ...BUGS[0])]);
  expect(getNumbers(findSimilarItems(index, 9, { distinct: [[1, 9]] }))).not.toContain(1);
  expect(findSimilarItems(index, 9, { distinct: [[1, 2]] })[0].number).toBe(1);
});

test("does not score a pull request as a duplicate of the issue that it fixes", () => {
  const [best] = rankLastItem([
    ...createBugItems(),
    createBacklogItem(9, BUGS[0][0], `${BUGS[0][1]} Fixes #1`, { kind: "pr" }),
  ]);
  expect(best.number).toBe(1);
  expect(best.score).toBeLessThan(MIN_DISPLAY_SCORE);
});

test("searches free text, without changing the index", () => {
  const index = buildIndex(createBugItems());
  const before = findSimilarItems(index, 8);
  expect(searchItems(index, "proxy login")[0].number).toBe(3);
  expect(searchItems(index, " ")).toEqual([]);
  expect(findSimilarItems(index, 8)).toEqual(before);
});

test("returns the same results as a rebuilt index after edits and removals", async () => {
  const texts = [...BUGS, ...REWORDED_BUGS];
  const change = fc.tuple(fc.integer({ min: 2, max: 9 }), fc.option(fc.constantFrom(...texts)));
  const property = fc.property(fc.array(change), (changes) => {
    const items = new Map([[1, createBacklogItem(1, ...BUGS[0])]]);
    const index = buildIndex([...items.values()]);
    for (const [number, text] of changes) {
      if (text) index.upsert(items.set(number, createBacklogItem(number, ...text)).get(number));
      else if (items.delete(number)) index.remove(number);
    }
    const runQuery = (searchIndex) => searchItems(searchIndex, "PDF export crash after restart");
    expect(runQuery(index)).toEqual(runQuery(buildIndex([...items.values()])));
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test.each(["<!--", "a/", "<a ", " ", "![", "{code", "error 1.", "語"])(
  "handles a body that only repeats %j",
  (text) => {
    const [best] = rankLastItem([
      createBacklogItem(1, text, text.repeat(60_000)),
      createBacklogItem(2, text, text.repeat(60_000)),
    ]);
    expect(best.score).toBeGreaterThanOrEqual(0);
  },
);

test("the BM25 baseline stems words, ignores stop words and weights the title", () => {
  const index = new Bm25Index();
  for (const item of createBugItems()) index.add(item);
  index.add(createBacklogItem(9, "Slow startup", "Spellcheck"));
  index.add(createBacklogItem(10, "Spellcheck", "Slow startup"));
  expect(index.search(createBacklogItem(11, "the spellchecks", "proxy"), 0, 10)).toEqual([10, 9]);
});

describe("no leakage from later events", () => {
  const items = [...generateItems(300, 30)];
  const { queries } = drainGenerator(runBacktest(items));

  test("a backtest matches `findSimilarItems` on a backlog that ends at the item", () => {
    expect(queries).toHaveLength(15);
    for (const { number, candidates } of queries)
      expect(candidates).toEqual(getNumbers(rankLastItem(items.slice(0, number))));
  });

  test("scores ignore the item's own outcome, labels and later closes", () => {
    const getScores = (backlog) => rankLastItem(backlog).map(({ number, score }) => [number, score]);
    for (const { number } of queries) {
      const queryCreatedAt = items[number - 1].createdAt;
      const itemsAtFiling = items.slice(0, number).map((item) => {
        const wasClosed = item.closedAt !== null && item.closedAt < queryCreatedAt;
        return {
          ...item,
          labels: ["duplicate"],
          ...(!wasClosed && { state: "open", closedAt: null, duplicateOf: null }),
        };
      });
      expect(getScores(itemsAtFiling)).toEqual(getScores(items.slice(0, number)));
    }
  });
});
