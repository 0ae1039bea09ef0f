import { expect, it } from "vitest";
import { callFinish, failWithNoQuota } from "../../../fakes/model/steps.ts";
import { createDistinctReport, TWO_DUPLICATE_PAIRS } from "../../support/backlog.ts";
import { REPO, startClaw } from "../../support/claw.ts";

const SUGGEST_SETTINGS = "suggest: { labels: true, duplicates: true }\nallowed_labels: [pdf]\n";
const issues = [...TWO_DUPLICATE_PAIRS, { title: "Labelled", labels: ["pdf", "font", "claw:fix"] }];

async function openIssue(claw, issue) {
  const { number } = await claw.github.actAs("outsider").openIssue(REPO, issue);
  await claw.waitUntilIdle();
  return { comments: claw.listBotComments(number), labels: claw.repo.listLabels(number) };
}

const NO_RESPONSE = { comments: [], labels: [] };

it("posts nothing until enabled, and adds no label whose precision is unmeasured", async () => {
  const claw = await startClaw({ issues });
  expect(await openIssue(claw, createDistinctReport(1))).toEqual(NO_RESPONSE);
  await claw.github.actAs("maintainer").pushFiles(REPO, "main", { ".github/claw.yml": "suggest: maybe" });
  expect(await openIssue(claw, createDistinctReport(1))).toEqual(NO_RESPONSE);
  expect(claw.model.listTurns()).toEqual([]);

  await claw.github.actAs("maintainer").pushFiles(REPO, "main", { ".github/claw.yml": SUGGEST_SETTINGS });
  const { comments, labels } = await openIssue(claw, createDistinctReport(0));
  expect(labels).toEqual([]);
  expect(comments).toEqual([
    expect.stringMatching(/- #2: It has the same title.*Labels that seem to fit: `pdf`, `font`\./s),
  ]);
  expect(await openIssue(claw, createDistinctReport(2))).toEqual(NO_RESPONSE);

  claw.model.enqueueSteps(
    "suggester",
    callFinish({ labels: ["claw:fix", "made-up"], duplicates: [{ number: 1, reason: "x" }] }),
  );
  expect(await openIssue(claw, createDistinctReport(0))).toEqual(NO_RESPONSE);
  expect(claw.listGatedWrites()).toEqual([]);
});

it("adds an allowed label that the history predicts precisely, unless someone removed it", async () => {
  const history = Array.from({ length: 100 }, (_, index) =>
    createDistinctReport(index % 2, { labels: index % 2 ? ["network"] : ["export", "print"], state: "closed" }),
  );
  const settings = "suggest: { labels: true }\nallowed_labels: [export, network]";
  const claw = await startClaw({ issues: history, files: { ".github/claw.yml": settings } });
  expect(await openIssue(claw, createDistinctReport(0))).toEqual({
    labels: ["export"],
    comments: [expect.stringContaining("Labels that seem to fit: `print`.")],
  });
  expect(claw.model.listTurns()[0].task).toMatch(/"print" \(score from history: \d+%\)\n<untrusted.*\n#\d+ Exporting/);

  const write = claw.github.injectFault({ method: "POST", path: "/issues/102/labels", hold: "after", failAfter: true });
  await claw.github.actAs("outsider").openIssue(REPO, createDistinctReport(1));
  await write.reached;
  await claw.github.actAs("maintainer").removeLabel(REPO, 102, "network");
  write.release();
  await claw.waitUntilIdle();
  await claw.runDelayedJobs();
  expect(claw.model.listTurns()).toHaveLength(2);
  expect(claw.repo.listLabels(102)).toEqual([]);
});

it("reports a security-sensitive issue only in private, and posts nothing after a model error", async () => {
  const claw = await startClaw({
    issues,
    telegram: true,
    files: { ".github/claw.yml": `${SUGGEST_SETTINGS}inbox: 1` },
  });
  expect(await openIssue(claw, createDistinctReport(0, { body: "This allows remote code execution." }))).toEqual(
    NO_RESPONSE,
  );
  expect(claw.model.listTurns()).toEqual([]);
  claw.model.enqueueSteps("suggester", callFinish({ security_sensitive: true, labels: ["pdf"] }), failWithNoQuota());
  expect(await openIssue(claw, createDistinctReport(0))).toEqual(NO_RESPONSE);
  expect(claw.model.listTurns()[0].task).not.toContain("remote code execution");
  expect(await openIssue(claw, createDistinctReport(0))).toEqual(NO_RESPONSE);
  const privateNotice = { text: expect.stringContaining("may report a vulnerability") };
  expect(claw.telegram.listMessages()).toMatchObject([privateNotice, privateNotice]);
  expect(claw.listBotComments(1)).toEqual(Array(2).fill(expect.stringContaining("has a private notice")));
});

it("uses at most half of the daily budget", async () => {
  const claw = await startClaw({
    issues,
    files: { ".github/claw.yml": `${SUGGEST_SETTINGS}budget: { day: { steps: 4 } }` },
  });
  for (let index = 0; index < 3; index++) await openIssue(claw, createDistinctReport(0));
  expect(await openIssue(claw, createDistinctReport(0))).toEqual(NO_RESPONSE);
  expect(claw.model.listTurns()).toHaveLength(2);
});
