import { expect, it } from "vitest";
import { createDefaultJudgment } from "../../../src/workflows/triage/judging/answer.ts";
import { listAnswerErrors } from "../../../src/workflows/triage/judging/validate.ts";

const TITLE = "Guard the save";
const createPullRequest = (number: number, state: string) => {
  return { number, state, title: TITLE, body: "", comments: [], pull: { files: [], openFindings: [] } };
};
const items = [createPullRequest(1, "OPEN"), createPullRequest(2, "MERGED")];
const commits = [{ sha: "abc1234def", text: "", isOnDefaultBranch: true }];
const evidence = [1, 2].map((item) => ({ item, quote: TITLE }));
const BOTH_DIFFS = { 1: "+a", 2: "+b" };

it.each([
  [undefined, { verdict: "superseded", target: 2 }, BOTH_DIFFS],
  ["superseded by another", { verdict: "fixed", target: 2 }, {}],
  [undefined, { verdict: "fixed", commit: "abc1234" }, BOTH_DIFFS],
  ["its diff was not read", { verdict: "fixed", commit: "abc1234" }, {}],
  [undefined, { verdict: "low_signal" }, BOTH_DIFFS],
  ["takes no target", { verdict: "low_signal", target: 2 }, BOTH_DIFFS],
  ["mentions an item", { reason: "See https://github.com/Acme/widgets/issues/73." }, {}],
  ["mentions an item", { reason: "See acme/widgets#73." }, {}],
  [undefined, { reason: "See acme/other#73." }, {}],
])("reports the error %s for a pull request judged as %j", (expectedError, overrides, diffs) => {
  const answer: any = [{ ...createDefaultJudgment(1, "independent", ""), evidence, ...overrides }];
  const sources: any = { cluster: { items }, excluded: [73], diffs, commits };
  const assignment: any = {
    items: [items[0]],
    repoName: "acme/widgets",
    securityOverrides: [],
    isLowSignalReview: true,
  };
  expect(listAnswerErrors(answer, sources, assignment)).toEqual(
    expectedError ? [expect.stringContaining(expectedError)] : [],
  );
});
