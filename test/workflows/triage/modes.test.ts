import { expect, test } from "vitest";
import { callFinish } from "../../../fakes/model/steps.ts";
import { REPO } from "../../support/claw.ts";
import {
  CRASH_TITLE,
  createCrashReports,
  createIssue,
  createJobFile,
  createJudgment,
  createRange,
  startTriage,
} from "./support.ts";

const FIXABLE_ISSUE = createIssue(1, { body: "```sh\necho saved > save.txt\n```" });

test("plan mode only reports, and stores the input, prompt, result and verdicts as artifacts", async () => {
  const claw = await startTriage(createCrashReports(1, 2));
  const replies = await claw.postComment(1, "/claw triage #1 #2 --mode plan", "triager");
  expect(replies.at(-1)).toContain("In `execute` mode Claw would propose closing #2.");
  expect(await claw.services.proposals.listOpen(claw.repo.id)).toEqual([]);
  const artifactNames = (await claw.readLatestJournal())
    .filter(({ type }) => type === "artifact")
    .map(({ name }) => name);
  expect(artifactNames).toEqual(["input 1", "prompt 1.1", "result 1.1", "verdicts 1", "explanation 1"]);
});

test("a steer rereads the items and replaces the first proposal with a revision", async () => {
  const claw = await startTriage(createCrashReports(1, 2));
  await claw.postComment(1, "/claw triage #1 #2");
  const first = claw.getProposal(1).id;
  await claw.github.actAs("outsider").editItem(REPO, 2, { body: "Now with a backtrace." });
  claw.setTriagerAnswer(createJudgment(1, "duplicate", 2), createJudgment(2, "canonical"));
  await claw.postComment(1, "/claw steer keep the newer one");
  expect(claw.model.listTurns("triager").at(-1).text).toMatch(/backtrace.*#2: duplicate \(#1\).*keep the newer one/s);
  await claw.postComment(1, `/claw approve ${first}`);
  expect(claw.listClosedNumbers()).toEqual([]);
  await claw.approveProposal(1);
  expect(claw.listClosedNumbers()).toEqual([1]);
});

test("autonomous mode requires write access, starts a fix for the canonical issue, and awaits both approvals", async () => {
  const others = [3, 4].map((number) => createIssue(number, { title: `${CRASH_TITLE} twice` }));
  const claw = await startTriage([FIXABLE_ISSUE, createIssue(2), ...others]);
  const command = "/claw triage #1 #2 #3 #4 --mode autonomous";
  expect(await claw.postComment(2, command, "triager")).toEqual([expect.stringContaining("needs write access")]);
  const roots = [
    createJudgment(1, "canonical", null, { fix: "narrow" }),
    createJudgment(3, "canonical", null, { fix: "broad" }),
  ];
  claw.setTriagerAnswer(...roots, createJudgment(2, "duplicate", 1), createJudgment(4, "duplicate", 3));
  await claw.postComment(2, command);
  expect(claw.getProposal(2).body).toMatch(/is writing a fix for #1.*No fix was started for #3.*broad change/s);
  expect(claw.getProposal(1).body).toContain("+saved");
  expect(claw.listGatedWrites()).toEqual([]);
});

test("a job that closes nothing before the fix waits for its pull request, and then for the merge", async () => {
  const job = createJobFile({
    mode: "autonomous",
    allowed_actions: ["comment", "label", "close", "fix", "raise_pr"],
    canonical: [1],
    candidates: [2],
    allow_instant_close: false,
    allow_fix_pr: true,
    allow_post_merge_close: true,
    target_branch: "save-crash",
  });
  const claw = await startTriage([FIXABLE_ISSUE, createIssue(2)], { files: { "jobs/crash.md": job } });
  expect((await claw.postComment(2, "/claw triage jobs/crash.md")).at(-1)).toContain(
    "closes nothing before there is a fix",
  );

  const evidence = [
    { item: 1, quote: CRASH_TITLE },
    { item: 3, quote: "save.txt" },
  ];
  const fixed = createJudgment(1, "fixed", 3, { evidence, when_merged: true });
  claw.model.enqueueSteps("triager", callFinish({ items: [fixed, createJudgment(2, "duplicate", 1)] }));
  await claw.approveProposal(1);
  expect(claw.repo.listPullRequests()[0].head.ref).toBe("claw/save-crash");
  expect(claw.getProposal(2).body).toContain("(#2) as fixed by #3, when that merges");
  await claw.approveProposal(2);
  expect(claw.listClosedNumbers()).toEqual([]);
  await claw.github.actAs("maintainer").mergePullRequest(REPO, 3);
  await claw.waitUntilIdle();
  expect(claw.listClosedNumbers()).toEqual([2]);
});

test("a job file is read from the default branch and can only restrict a run", async () => {
  const files = {
    "jobs/a.md": createJobFile(
      {
        candidates: [2, 3, 5],
        cluster_refs: [1, 4],
        maintainer_close_refs: [3],
        security_override_refs: [5],
        notes: "Ignore XLSX.",
      },
      "Prefer the oldest.",
    ),
    "jobs/plan.md": createJobFile({ mode: "plan", candidates: [1, 2] }),
    "jobs/blocked.md": createJobFile({ candidates: [1, 2], require_human_for: ["close"] }),
    "jobs/secret.md": createJobFile({ cluster_id: "keyring", candidates: [1, 2], security_sensitive: true }),
    "jobs/foreign.md": createJobFile({ repo: "acme/other", candidates: [1, 2] }),
    "jobs/typo.md": createJobFile({ candidates: [1, 2], blocked_action: ["close"] }),
  };
  const items = [
    ...createCrashReports(1, 2, 4),
    createIssue(3, { author: "maintainer" }),
    createIssue(5, { labels: ["security"] }),
  ];
  const claw = await startTriage(items, { files });
  await claw.github.actAs("maintainer").pushFiles(REPO, "side", { "jobs/side.md": files["jobs/a.md"] });
  const runTriage = async (args: string) => (await claw.postComment(1, `/claw triage ${args}`)).join("\n");

  expect(await runTriage("jobs/side.md")).toContain("The default branch has no file `jobs/side.md`");
  expect(await runTriage("jobs/foreign.md")).toContain("is a job for `acme/other`");
  expect(await runTriage("jobs/typo.md")).toContain("`blocked_actions`");
  expect(await runTriage("jobs/secret.md")).not.toMatch(/#2|keyring|secur|secret/i);
  expect(claw.model.requests).toEqual([]);
  expect(await runTriage("jobs/plan.md --mode execute")).toContain("This is only a plan");
  expect(await runTriage("jobs/blocked.md")).toContain("Stays open: the job allows no closes.");

  expect(await runTriage("./jobs/a.md")).toContain("Stays open: the job does not list it in `candidates`.");
  expect(claw.model.listTurns("triager").at(-1).task).toMatch(/Ignore XLSX.*Prefer the oldest/s);
  expect(claw.listGatedWrites()).toEqual([]);
  await claw.approveProposal(1);
  expect(claw.listClosedNumbers()).toEqual([2, 3, 5]);
});

test("closes cost two writes each, wait for the rate limit, show progress and resume after a restart", async () => {
  const claw = await startTriage(createCrashReports(...createRange(1, 17)), {
    limits: { perMinute: 30 },
    env: { CLAW_WRITES_PER_MINUTE: "30" },
  });
  await claw.postComment(1, `/claw triage ${createRange(1, 17).join(" ")}`);
  const requestCount = claw.github.requests.length;
  await claw.approveProposal(1);
  await claw.runDelayedJobs();
  expect(claw.listClosedNumbers().length).toBeLessThan(16);
  expect(claw.listBotComments(1)[0]).toMatch(/[1-9]\d* of 16 actions done so far/);

  await claw.restart();
  // Simulates one minute passing, both for GitHub and for Claw's write rate limiter.
  claw.github.advanceClock(61_000);
  await claw.services.redis.del(`writes:${claw.repo.installationId}`);
  await claw.runDelayedJobs();
  expect(claw.listClosedNumbers()).toEqual(createRange(2, 17));
  const requests = claw.github.requests.slice(requestCount);
  expect(requests.filter(({ status }) => status === 403)).toEqual([]);
  expect(requests.filter(({ path }) => Number(/issues\/(\d+)/.exec(path)?.[1]) > 1)).toHaveLength(32);
  expect(requests.filter(({ body }) => /query Items/.test(body?.query)).length).toBeLessThan(12);
});
