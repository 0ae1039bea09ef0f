import { expect, it, vi } from "vitest";
import { callFinish, callTool, failWithNoQuota, hangRequest, replyWithRefusal } from "../../../fakes/model/steps.ts";
import { formatUtcDay } from "../../../src/engine/usage-store.ts";
import { MAX_BODY_LENGTH } from "../../../src/github/comments.ts";
import { markdown } from "../../../src/lib/safe-markdown.ts";
import { formatSweepReport } from "../../../src/workflows/sweep/report.ts";
import { createDistinctReport, TWO_DUPLICATE_PAIRS } from "../../support/backlog.ts";
import { REPO, startClaw } from "../../support/claw.ts";

const startWithSettings = (yaml: string, issues: object[] = TWO_DUPLICATE_PAIRS) =>
  startClaw({ issues, files: { ".github/claw.yml": yaml } });
const findReport = (claw) => claw.listBotComments(1).findLast((text) => text.startsWith("### Proposals from a sweep"));
const findSummary = (claw) => claw.listBotComments(1).findLast((text) => text.startsWith("### Sweep summary"));
const findPage = (claw) => claw.listBotComments(1).findLast((text) => text.startsWith("### Proposal: "));
const extractProposalIds = (comment: string) => /^\/claw approve (.*)$/m.exec(comment)?.[1].split(" ") ?? [];
const listClosedNumbers = (claw) =>
  claw
    .listGatedWrites()
    .map(({ number }) => number)
    .sort();
const findSweepRun = async (claw) => (await claw.services.runs.list()).find(({ workflow }) => workflow === "sweep");

it("proposes every close on one page, pays only for changes afterwards, and can be undone", async () => {
  const claw = await startClaw({ issues: TWO_DUPLICATE_PAIRS, env: { CLAW_PRICES: "gpt-6.2-sol=2/1/10" } });
  const [status, page] = await claw.postComment(1, "/claw sweep", "triager");
  expect(status).toMatch(/Checking 5 open items, 5 of them new or changed. Estimated cost: 2 model calls.*\$0.05/);
  expect(page).toContain("(#3) as a duplicate of #2. The titles are equal.");
  expect(page).toMatch(/<summary>Evidence<\/summary>.*#5: “Websocket.*#4: “Websocket/s);
  expect(page).toMatch(/Used 2 model calls.* for the whole sweep\./);
  expect([2, 3, 4, 5].flatMap(claw.listBotComments)).toEqual([]);
  expect((await claw.postComment(1, "/claw sweep")).at(-1)).toContain("skipped 2");
  expect(claw.listGatedWrites()).toEqual([]);

  expect(await claw.postComment(1, `/claw approve ${extractProposalIds(page)} except #5`)).toEqual([]);
  expect(listClosedNumbers(claw)).toEqual([3]);
  expect((await claw.postComment(1, "/claw sweep")).at(-1)).toContain("skipped 1");
  expect(claw.model.listTurns().map(({ role }) => role)).toEqual(["screener", "triager"]);

  await claw.postComment(1, /^\/claw undo .*/m.exec(claw.listBotComments(1).join("\n"))[0]);
  expect(claw.repo.getIssue(3).state).toBe("open");
  const { number } = await claw.github.actAs("outsider").openIssue(REPO, createDistinctReport(1));
  await claw.postComment(1, "/claw sweep");
  expect(findPage(claw).match(/\(#\d+\) as a duplicate of #\d+/g)).toEqual([`(#${number}) as a duplicate of #4`]);
  // The older items are screened against the new one alone.
  expect(claw.model.listTurns("screener")[1].task).toMatch(new RegExp(`^#2 .*\nCandidates:\n#${number} .*\n</`, "m"));
});

it("uses a closed original only if it was fixed or declined, and prints a command for each item that stays open", async () => {
  const createPair = (reportIndex: number, original: object, duplicate = {}) => [
    createDistinctReport(reportIndex, {
      number: 10 * reportIndex + 10,
      createdAt: "2024-01-01T00:00:00Z",
      ...original,
    }),
    createDistinctReport(reportIndex, { number: 10 * reportIndex + 11, ...duplicate }),
  ];
  const claw = await startClaw({
    files: { "a.txt": "one" },
    issues: [
      TWO_DUPLICATE_PAIRS[0],
      ...createPair(0, {}),
      createDistinctReport(0, { number: 12, body: "Still broken in 1.1.0." }),
      ...createPair(1, { state: "closed", stateReason: "not_planned" }),
      ...createPair(2, {}),
      ...createPair(3, { state: "closed", locked: true }),
      createDistinctReport(3, { number: 42, comments: [{ author: "maintainer", body: "dup of #41" }] }),
      createDistinctReport(3, { number: 43, assignees: ["maintainer"] }),
      createDistinctReport(3, { number: 44, labels: ["claw:hold"], locked: true }),
    ],
  });
  const maintainer = claw.github.actAs("maintainer");
  await maintainer.pushFiles(REPO, "main", { "a.txt": "two" }, { message: "Fix #10" });
  await maintainer.requestRest("POST", `/repos/${REPO}/git/refs`, {
    ref: "refs/tags/v1.1.0",
    sha: claw.repo.getSha("main"),
  });
  claw.repo.setRole("stale[bot]", "triage");
  await claw.github.actAs("stale[bot]").closeItem(REPO, 30, "not_planned");

  const [, page, openItems] = await claw.postComment(1, "/claw sweep");
  expect(page.match(/\(#\d+\) as .*?\. /g).sort()).toEqual([
    "(#11) as a duplicate of #10, which was fixed in `v1.1.0`. ",
    "(#21) as a duplicate of #20, which was declined. ",
    "(#42) as a duplicate of #41. ",
  ]);
  expect(openItems).toMatch(/may be a regression\.\s+```\n\/claw close #12 --duplicate-of #10\n/);
  expect(openItems).toMatch(/assigned to `maintainer`\.\s+```\n\/claw close #43 --duplicate-of #41\n/);
  expect(openItems).toMatch(/Remove `claw:hold` first\. Unlock it first\.\s+```\n\/claw close #44 /);
  expect(claw.model.listTurns("triager")[0].task).toMatch(/## The latest releases\s+v1.1.0/);

  await claw.approveProposal(1);
  expect(listClosedNumbers(claw)).toEqual([11, 21, 42]);
  expect(claw.listBotComments(11)[0]).toContain("#10 is about the same thing and was fixed in `v1.1.0`");
  expect(claw.listBotComments(21)[0]).toContain("was declined by the maintainers");
});

it("checks only the selected items, screens no sensitive candidate, and rejects a mistyped option", async () => {
  const issues = TWO_DUPLICATE_PAIRS.map((issue) =>
    issue.number === 5 ? { ...issue, labels: ["Needs triage"] } : issue,
  );
  const sensitiveComment = { author: "outsider", body: "This allows remote code execution." };
  const otherComments = Array(30).fill({ author: "outsider", body: "Same here." });
  const closedCandidates = [[], [sensitiveComment], [sensitiveComment, ...otherComments]].map((comments, index) => ({
    ...TWO_DUPLICATE_PAIRS[3],
    ...{ number: 6 + index, state: "closed", locked: true, comments },
  }));
  const claw = await startClaw({ issues: [...issues, ...closedCandidates] });
  await claw.postComment(1, '/claw sweep --label "needs triage"');
  expect(claw.model.listTurns("screener")[0].task.match(/^#[678]\b/gm)).toEqual(["#6"]);
  expect(findPage(claw).match(/\(#\d+\)/g)).toEqual(["(#5)"]);
  expect((await claw.postComment(1, "/claw sweep --limit=2")).at(-1)).toMatch(/checked 2 open items.*left out 3/);
  expect(findPage(claw).match(/\(#\d+\)/g)).toEqual(["(#3)"]);
  expect((await claw.postComment(1, "/claw sweep --label needs triage")).at(-1)).toContain("has the label `needs`");
  for (const args of ["low signal", "--limit 0", "--label", "--limit 1 --limit 2"]) {
    expect(await claw.postComment(1, `/claw sweep ${args}`)).toEqual([expect.stringContaining("The options of")]);
  }
});

it("exceeds the budget of a run, waits when the day's is used, and repeats no call after a restart", async () => {
  const claw = await startWithSettings("budget: { run: { steps: 1 }, day: { steps: 1 } }");
  expect(await claw.postComment(1, "/claw sweep")).toEqual([expect.stringContaining("continues by itself")]);
  const sweep = await findSweepRun(claw);
  expect(await claw.postComment(2, "/claw sweep")).toEqual([expect.stringContaining(`as run \`${sweep.id}\``)]);
  expect(sweep.wait.lookAgainAt).toBeLessThanOrEqual(Date.now() + 3_600_000);

  await claw.restart();
  const { redis, runs } = claw.services;
  await redis.del(`spent:${claw.repo.id}:${formatUtcDay(Date.now())}`);
  await runs.enqueue(sweep);
  await claw.waitUntilIdle();
  expect(findPage(claw).match(/\*\*Close\*\*/g)).toHaveLength(2);
  expect(claw.model.listTurns().map(({ role }) => role)).toEqual(["screener", "triager"]);
});

it("revises a page, and posts a new comment when an objection blocks a close", async () => {
  const claw = await startClaw({ issues: TWO_DUPLICATE_PAIRS });
  await claw.postComment(1, "/claw sweep");
  const [revision] = await claw.postComment(1, `/claw steer ${extractProposalIds(findPage(claw))} look again`);
  expect(claw.model.listTurns("triager").at(-1).text).toContain("look again");
  await claw.postComment(5, "Mine happens only on Windows.", "outsider");
  const replies = await claw.postComment(1, `/claw approve ${extractProposalIds(revision)}`);
  expect(replies).toEqual([expect.stringContaining("Mine happens only on Windows.")]);
  expect(listClosedNumbers(claw)).toEqual([3]);
});

it("resumes after a stop or a failure, isolates an item that the model refuses, and hides a flagged one", async () => {
  const claw = await startClaw({ issues: TWO_DUPLICATE_PAIRS });
  claw.model.enqueueSteps("screener", hangRequest(), failWithNoQuota());
  claw.model.setDefaultStep("screener", ({ task }) => (task.includes('source="#1"') ? replyWithRefusal() : undefined));
  claw.model.enqueueSteps("triager", callFinish({ items: [{ number: 4, verdict: "security_sensitive" }] }));
  await claw.github.actAs("maintainer").createComment(REPO, 1, "/claw sweep");
  await vi.waitFor(() => expect(claw.model.listTurns()).toHaveLength(1), 30_000);
  await claw.postComment(1, "/claw stop");
  expect(await claw.postComment(1, "/claw resume")).toEqual([expect.stringContaining("Claw could not finish")]);
  await claw.postComment(1, "/claw resume");
  expect(findSummary(claw)).toContain("no valid answer on 1 item, which the next sweep tries again: #1.");
  expect(findPage(claw)).toContain("(#3)");
  await claw.postComment(1, "/claw sweep");
  expect(claw.listBotComments(1).join()).not.toMatch(/#[45]/);
  expect(claw.model.listTurns("triager")).toHaveLength(2);
});

it("reviews pull requests only with --low-signal, and skips the protected ones", async () => {
  const createBlankPullRequest = (title: string, overrides = {}) => ({
    title,
    body: null,
    pull: { files: ["README.md"] },
    ...overrides,
  });
  const pulls = [
    createBlankPullRequest("Update README.md"),
    createBlankPullRequest("Reword", { author: "maintainer" }),
    createBlankPullRequest("Tweak", { assignees: ["maintainer"] }),
  ];
  const claw = await startClaw({ issues: [TWO_DUPLICATE_PAIRS[0], ...pulls] });
  claw.model.setDefaultStep("triager", ({ calls }) =>
    calls.length === 0
      ? [2, 3, 4].map((number) => callTool("read_diff", { number }))
      : callFinish({
          items: [2, 3, 4].map((number) => ({ number, verdict: "low_signal", reason: "It changes nothing." })),
        }),
  );
  await claw.postComment(1, "/claw sweep");
  expect(findReport(claw)).toBeUndefined();
  await claw.postComment(1, "/claw sweep —low-signal");
  await claw.postComment(1, `/claw approve ${extractProposalIds(findReport(claw)).join(" ")}`);
  expect(listClosedNumbers(claw)).toEqual([2]);
  expect((await claw.postComment(1, "/claw sweep --low-signal")).at(-1)).toContain("skipped 2");
});

it("sweeps on a schedule, once a period, and reports to the inbox", async () => {
  const claw = await startWithSettings("inbox: 1\nsweep: { schedule: monthly }");
  await claw.waitUntilIdle();
  for (let index = 0; index < 3; index++) await claw.runDelayedJobs();
  expect(claw.listBotComments(1)).toEqual([findPage(claw), findSummary(claw)]);
});

it("fits any low-signal sweep into one comment, and lists for approval only the proposals that it shows in full", () => {
  const createCloseAction = (number) => ({
    kind: "close",
    reason: "duplicate",
    item: { number, title: "t".repeat(80) },
    survivor: { number: 1 },
  });
  const results = Array.from({ length: 50 }, (_, index) => ({
    run: {},
    proposals: [
      {
        id: `p${index}`,
        title: "*".repeat(300),
        status: "pending",
        evidence: "word ".repeat(20_000),
        actions: Array.from({ length: index === 0 ? 199 : 2 }, (_, member) => createCloseAction(1000 * index + member)),
      },
    ],
  }));
  const sweepReport = formatSweepReport(markdown`Summary.`, results as any);
  expect(sweepReport.length).toBeLessThan(MAX_BODY_LENGTH);
  expect(extractProposalIds(sweepReport)).toEqual(results.slice(1).map(({ proposals }) => proposals[0].id));
  expect(sweepReport.match(/\*\*Close\*\*/g)).toHaveLength(98);
  expect(sweepReport).toContain("/claw explain p0");
});
