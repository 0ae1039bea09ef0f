import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { isSecuritySensitive } from "../../../src/github/security.ts";
import { getResolution } from "../../../src/workflows/triage/cluster/resolution.ts";
import { resolveRestrictions } from "../../../src/workflows/triage/input.ts";
import { createDefaultJudgment } from "../../../src/workflows/triage/judging/answer.ts";
import { applyClosePolicy } from "../../../src/workflows/triage/policy/close-policy.ts";

const PULL_REQUEST_DEFAULTS = {
  base: "main",
  targetsDefaultBranch: true,
  checks: "passing",
  openFindings: [],
  changedFiles: 1,
  changedLines: 1,
};
const ITEM_DEFAULTS = {
  author: "outsider",
  state: "OPEN",
  labels: [],
  assignees: [],
  comments: [],
  createdAt: "2024-01-01",
};

const createItem = (number: number, overrides = {}) => ({ number, ...ITEM_DEFAULTS, ...overrides });
const createPullRequest = (number: number, overrides = {}, facts = {}) =>
  createItem(number, { pull: { ...PULL_REQUEST_DEFAULTS, ...facts }, ...overrides });
const createJudgment = (number, verdict, target = null, overrides = {}) => ({
  ...createDefaultJudgment(number, verdict, ""),
  target,
  ...overrides,
});

function applyPolicy(items, judgments, { distinct = [], expected = [], ...restrictions }: any = {}) {
  const subjects = items.map(({ number }) => number);
  const cluster: any = { items, subjects, missing: [], maintainers: ["maintainer"], distinct, readAt: 0 };
  const defaults = resolveRestrictions({ numbers: subjects, mode: "execute" }, subjects);
  return applyClosePolicy(cluster, judgments, { ...defaults, ...restrictions }, expected);
}

it.each([
  ["bug", "fixed"],
  ["invalid input", "fixed"],
  ["wontfix", "declined"],
  ["Resolution: Won't Fix", "declined"],
  ["status/duplicate", undefined],
  ["stale", undefined],
])("resolves an issue that was closed as completed with the label %s as %s", (label, expectedType) => {
  const item: any = createItem(1, { state: "CLOSED", stateReason: "COMPLETED", closedBy: "triager", labels: [label] });
  expect(getResolution(item, { maintainers: [] })?.type).toBe(expectedType);
});

describe("the outcome for the first item", () => {
  const formatFirstOutcome = (...args: Parameters<typeof applyPolicy>) => {
    const [{ close, keepOpenReason }] = applyPolicy(...args);
    return close
      ? `${close.reason} ${close.canonical?.number ?? ""}${close.whenMerged ? " on merge" : ""}`
      : keepOpenReason;
  };
  const merged = { state: "MERGED" };
  const superseded = [createJudgment(1, "superseded", 2)];
  const onMerge = { when_merged: true };
  const byCommit = [createJudgment(1, "fixed", null, { commit: "abc1234" })];
  const duplicate = [createJudgment(1, "duplicate", 2)];

  it.each<[string, ...Parameters<typeof applyPolicy>]>([
    ["superseded 2", [createPullRequest(1), createPullRequest(2)], superseded, {}],
    ["superseded 2", [createPullRequest(1), createPullRequest(2, merged)], duplicate, {}],
    ["superseded 2 on merge", [createPullRequest(1), createPullRequest(2, {}, { isDraft: true })], duplicate, {}],
    [
      "superseded 2 on merge",
      [createPullRequest(1), createPullRequest(2)],
      superseded,
      { requiresFixBeforeClose: true },
    ],
    ["superseded 2 on merge", [createPullRequest(1), createPullRequest(2)], superseded, { canCloseNow: false }],
    ["duplicate 2", [createItem(1), createItem(2)], duplicate, { requiresFixBeforeClose: true }],
    ["fixed 2", [createItem(1), createPullRequest(2, merged)], [createJudgment(1, "fixed", 2)], { canCloseNow: false }],
    [
      "fixed 3 on merge",
      [createItem(1), createPullRequest(2), createPullRequest(3)],
      [createJudgment(1, "fixed", 2), createJudgment(2, "superseded", 3)],
      {},
    ],
    [
      "duplicate 2",
      [createItem(1), createItem(2)],
      [...duplicate, createJudgment(2, "duplicate", 1)],
      { expected: [2] },
    ],
    ["low_signal ", [createPullRequest(1)], [createJudgment(1, "low_signal")], { canCloseLowSignal: true }],
    ["does not allow low-signal", [createPullRequest(1)], [createJudgment(1, "low_signal")], {}],
    [
      "waits for a merge",
      [createPullRequest(1), createPullRequest(2)],
      superseded,
      { requiresFixBeforeClose: true, canCloseAfterMerge: false },
    ],
    ["before there is a fix", [createItem(1), createItem(2)], superseded, { requiresFixBeforeClose: true }],
    ["closed without merging", [createPullRequest(1), createPullRequest(2, { state: "CLOSED" })], superseded, {}],
    ["another branch", [createPullRequest(1), createPullRequest(2, {}, { base: "v1" })], duplicate, {}],
    [
      "another branch",
      [createItem(1), createPullRequest(2, merged, { targetsDefaultBranch: false })],
      [createJudgment(1, "fixed", 2)],
      {},
    ],
    ["canonical item is unclear", [createItem(1), createItem(2)], [...duplicate, createJudgment(2, "needs_human")], {}],
    [
      "distinct from #3",
      [createItem(1), createItem(2), createItem(3)],
      [...duplicate, createJudgment(3, "duplicate", 2)],
      { distinct: [[1, 3]] },
    ],
    [
      "distinct from #3",
      [createPullRequest(1), createPullRequest(2), createPullRequest(3)],
      [...duplicate, createJudgment(3, "duplicate", 2)],
      { distinct: [[1, 3]] },
    ],
    [
      "#2 has been marked",
      [createItem(1), createItem(2), createItem(3)],
      [...duplicate, createJudgment(2, "duplicate", 3)],
      { distinct: [[2, 3]] },
    ],
    [
      "fixed 2",
      [createItem(1), createPullRequest(2, merged), createItem(3)],
      [createJudgment(1, "fixed", 2), createJudgment(3, "fixed", 2)],
      { distinct: [[1, 3]] },
    ],
    [
      "superseded 3 on merge",
      [createPullRequest(1), createPullRequest(2), createPullRequest(3)],
      [...duplicate, createJudgment(2, "superseded", 3, onMerge)],
      {},
    ],
    ["fixed ", [createPullRequest(1)], byCommit, {}],
    ["it is for another branch", [createPullRequest(1, {}, { base: "v1", targetsDefaultBranch: false })], byCommit, {}],
  ])("%s (%#)", (expected, ...args) => expect(formatFirstOutcome(...args)).toContain(expected));
});

it("resolves a chain, a cycle and a path through a closed duplicate to one canonical item each", () => {
  const items = [
    ...[1, 2, 3, 4, 5, 6, 7, 9].map((number) => createItem(number)),
    createItem(8, { state: "CLOSED", duplicateOf: 7 }),
  ];
  const targets = { 1: 2, 2: 3, 4: 5, 5: 6, 6: 4, 9: 8 };
  const decisions = applyPolicy(items, [
    createJudgment(3, "independent"),
    ...Object.entries(targets).map(([number, target]) => createJudgment(Number(number), "duplicate", target)),
  ]);
  const canonicals = Object.fromEntries(
    decisions.map(({ item, close, judgment }) => [item.number, close?.canonical.number ?? judgment.verdict]),
  );
  expect(canonicals).toEqual({ 1: 3, 2: 3, 3: "canonical", 4: "canonical", 5: 4, 6: 4, 9: 7 });
});

it("never closes an item in favour of one that is closing, closed or distinct from it", async () => {
  const number = fc.integer({ min: 1, max: 7 });
  const entry = fc.record({
    isPull: fc.boolean(),
    state: fc.constantFrom("OPEN", "OPEN", "OPEN", "OPEN", "CLOSED"),
    author: fc.constantFrom("outsider", "outsider", "outsider", "maintainer"),
    verdict: fc.constantFrom("duplicate", "duplicate", "superseded", "fixed", "canonical", "related", "needs_human"),
    target: number,
  });
  let closeCount = 0;
  const entries = fc.array(entry, { minLength: 7, maxLength: 7 });
  const property = fc.property(entries, fc.array(fc.tuple(number, number), { maxLength: 3 }), (entries, distinct) => {
    const items = entries.map(({ isPull, state, author }, index) =>
      (isPull ? createPullRequest : createItem)(index + 1, { state, author }),
    );
    // Generates only judgments that would pass validation.
    const judgments = entries.flatMap(({ isPull, state, verdict, target }, index) => {
      const isValid = target !== index + 1 && entries[target - 1].isPull === (verdict === "fixed" || isPull);
      return state === "OPEN"
        ? [isValid ? createJudgment(index + 1, verdict, target) : createJudgment(index + 1, "independent")]
        : [];
    });
    const closes = applyPolicy(items, judgments, { distinct }).filter(({ close }) => close);
    closeCount += closes.length;
    for (const {
      item,
      close: { canonical },
    } of closes) {
      expect(item.author).toBe("outsider");
      expect(canonical.state).toBe("OPEN");
      expect(canonical).not.toBe(item);
      expect(closes.find((other) => other.item === canonical)?.close.whenMerged ?? true).toBe(true);
      expect(distinct.some((pair) => pair.includes(item.number) && pair.includes(canonical.number))).toBe(false);
    }
  });
  await fc.assert(property, { seed: 4, numRuns: 500 });
  expect(closeCount).toBeGreaterThan(100);
});

it.each([
  [true, { title: "Security: tokens in the log" }],
  [true, { title: "XSS in the preview" }],
  [true, { body: "See CVE-2024-12345." }],
  [true, { labels: ["area/Security"] }],
  [true, { body: `My token is ghp_${"a1B2".repeat(9)}` }],
  [false, { body: "- [x] This is not a security vulnerability" }],
  [false, { title: "Source maps are missing from the Security tab" }],
])("isSecuritySensitive returns %s for %j", (expected, fields) => {
  expect(isSecuritySensitive({ title: "Crash", body: "", labels: [], comments: [], ...fields })).toBe(expected);
});
