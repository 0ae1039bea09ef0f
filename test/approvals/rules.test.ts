import { describe, expect, it } from "vitest";
import { closeHandler } from "../../src/approvals/actions/close.ts";
import { parseProposal, serializeContent } from "../../src/approvals/proposal.ts";
import { findAuthorizationFailure, selectNextBatch } from "../../src/approvals/rules.ts";
import { createItemSnapshot } from "../../src/github/items.ts";
import { computeSha256 } from "../../src/lib/ids.ts";
import { DAY_MS } from "../../src/lib/time.ts";

const createItem = (number: number, overrides = {}): any => ({
  number,
  title: "Crash",
  body: "It crashes.",
  state: "OPEN",
  labels: [],
  assignees: [],
  comments: [],
  ...overrides,
});

const createClose = (number: number, canonicalNumber: number, overrides = {}): any => ({
  kind: "close",
  item: createItemSnapshot(createItem(number)),
  reason: "duplicate",
  survivor: createItemSnapshot(createItem(canonicalNumber)),
  comment: "Duplicate.",
  ...overrides,
});

describe("findAuthorizationFailure", () => {
  const createContent = (action): any => ({ id: "p1", repoId: 1, title: "Close", actions: [action], evidence: "" });

  /** Returns the status that ends an approval given at time 0, or undefined if the approval is valid. */
  function findFailureStatus({ action = createClose(2, 1), record = {}, ...facts }: any = {}) {
    const serialized = serializeContent(createContent(action));
    const approval = { at: 0, digest: serialized.digest };
    const defaults = { id: "p1", repoId: 1, status: "approved", lifetimeMs: 7 * DAY_MS, approval };
    const proposal = parseProposal({ ...defaults, ...serialized, ...record });
    const defaultFacts = { proposal, run: { state: "waiting" }, approverRole: "write", now: 1 };
    return findAuthorizationFailure(action, { ...defaultFacts, ...facts })?.status;
  }

  const conditionalClose = createClose(2, 1, { whenMerged: true });

  it.each([
    ["a valid approval", {}, undefined],
    ["a pending proposal", { record: { status: "pending" } }, "stopped"],
    ["a stopped run", { run: { state: "stopped" } }, "stopped"],
    [
      "replaced content with a matching digest",
      { record: serializeContent(createContent(createClose(3, 1))) },
      "stopped",
    ],
    ["content that was approved for another repository", { record: { repoId: 2 } }, "stopped"],
    ["an approver without write access", { approverRole: "triage" }, "void"],
    ["an approval after 8 days", { now: 8 * DAY_MS }, "expired"],
    ["a conditional approval after 89 days", { action: conditionalClose, now: 89 * DAY_MS }, undefined],
    ["a conditional approval after 91 days", { action: conditionalClose, now: 91 * DAY_MS }, "expired"],
  ])("evaluates %s", (_description, facts, expectedStatus) => {
    expect(findFailureStatus(facts)).toBe(expectedStatus);
  });

  it("accepts stored JSON whose key order differs from the current schema", () => {
    const action = Object.fromEntries(Object.entries(createClose(2, 1)).reverse());
    const canonicalJson = JSON.stringify(["p1", 1, "Close", [action], "", null]);
    const digest = computeSha256(canonicalJson);
    expect(digest).not.toBe(serializeContent(createContent(action)).digest);
    expect(findFailureStatus({ record: { canonicalJson, digest, approval: { at: 0, digest } } })).toBeUndefined();
  });
});

it.each([
  ["independent closes", [createClose(2, 1), createClose(3, 1)], 2],
  ["a close that depends on an item that an earlier one closes", [createClose(2, 1), createClose(3, 2)], 1],
  ["a chained close", [createClose(2, 1), createClose(3, 1, { chained: true })], 1],
  ["30 closes", Array.from({ length: 30 }, (_, index) => createClose(index + 2, 1)), 20],
])("selects the batch for %s", (_description, actions, expectedSize) => {
  const steps = actions.map((action, index) => ({ index, action, outcome: undefined }));
  expect(selectNextBatch(steps, new Set())).toHaveLength(expectedSize);
});

it("skips the close of a replaced pull request if its replacement has been closed", () => {
  const action = createClose(1, 2, { chained: true, reason: "superseded", survivor: undefined });
  const facts = {
    item: createItem(1),
    canonicalItem: createItem(2, { state: "CLOSED" }),
    objections: [],
    isMarkedDistinct: false,
    isClosedByThisProposal: false,
  };
  expect(closeHandler.evaluateAction(action, facts)).toMatchObject({
    type: "skip",
    markdown: "#1 stays open: #2 has been closed.",
  });
});
