import { expect, it } from "vitest";
import { findClosestMatch } from "../../src/lib/closest-match.ts";
import { formatCount, formatDuration, formatItemRefs } from "../../src/lib/format.ts";

it("formats a count with a singular or plural noun", () => {
  const formatted = [formatCount(1, "issue"), formatCount(0, "day"), formatCount(1200, "reply"), formatCount(2, "fix")];
  expect(formatted).toEqual(["1 issue", "0 days", "1,200 replies", "2 fixes"]);
});

it("formats a list of item references", () => {
  expect([[1], [1, 2], [1, 2, 3]].map(formatItemRefs)).toEqual(["#1", "#1 and #2", "#1, #2 and #3"]);
});

it("formats a duration", () => {
  const durations = [850, 999.7, 59_600, 185_000, 7_230_000, 90_000_000].map(formatDuration);
  expect(durations).toEqual(["850 ms", "1 s", "1 min", "3 min 5 s", "2 h", "1 d 1 h"]);
});

it.each([
  ["aprove", "approve"],
  ["fxi", "fix"],
  ["Fix-CI", "fix ci"],
  ["stauts", "status"],
  ["deploy", undefined],
  ["", undefined],
])("finds the closest match to %j: %j", (word, expected) => {
  expect(findClosestMatch(word, ["approve", "fix", "fix ci", "status", "stop"])).toBe(expected);
});
