import { expect, it, onTestFinished } from "vitest";
import { ProcessSupervisor } from "../../bench/faults/process-supervisor.ts";
import { NO_RATE_LIMIT_VARIABLES, startTestEnvironment } from "../../fakes/environment.ts";
import { sendReply } from "../../src/channels/github/replies.ts";
import { createUntestedProject, FIX, fenceShellScript } from "../coding/support.ts";
import { REPO, startClaw } from "../support/claw.ts";
import { createCrashReport, startClawWithProposal } from "../support/duplicates.ts";
import { createRange } from "../workflows/triage/support.ts";

const issues = [createCrashReport(12), createCrashReport(15)];

it("posts one comment when GitHub stores it and then responds with status 500", async () => {
  const claw = await startClaw({ issues });
  const fault = claw.github.injectFault({ method: "POST", path: "/issues/12/comments", failAfter: true, times: 2 });
  await claw.postComment(12, "/claw triage #12 #15");
  await expect.poll(() => fault.hitCount).toBe(2);
  await claw.runDelayedJobs();
  expect(claw.listBotComments(12)).toEqual([
    expect.stringContaining("· waiting ·"),
    expect.stringContaining("### Proposal"),
  ]);
});

it("posts one comment when two workers have the same job", async () => {
  const claw = await startClaw({ issues });
  const { comments } = await claw.services.github.getClientByName(REPO);
  const postComment = () => comments.post(12, "shared", "Once.");
  await Promise.allSettled([postComment(), postComment()]);
  await postComment();
  expect(claw.listBotComments(12)).toHaveLength(1);
});

it("resumes 24 closes after secondary rate limits without repeating a write", async () => {
  const duplicates = createRange(13, 36);
  const claw = await startClawWithProposal({}, duplicates);
  const body = { message: "You have exceeded a secondary rate limit." };
  const listClosedNumbers = () => claw.listGatedWrites().map(({ number }) => number);
  const injectRateLimit = (closeCount: number, headers: Record<string, string>) =>
    claw.github.injectFault({
      method: "PATCH",
      path: /issues\/\d+$/,
      when: () => listClosedNumbers().length === closeCount,
      answer: { status: 403, headers, body },
    });
  const [limitWithRetryAfter, limitWithoutRetryAfter] = [
    injectRateLimit(8, { "retry-after": "1" }),
    injectRateLimit(21, {}),
  ];

  await claw.approveProposal(12);
  const limitedRequest = await limitWithRetryAfter.reached;
  await limitWithoutRetryAfter.reached;
  await claw.waitUntilIdle();
  const attempts = claw.github.requests.filter(
    ({ method, path }) => method === "PATCH" && path === limitedRequest.path,
  );
  expect(attempts[1].at - limitedRequest.at).toBeGreaterThanOrEqual(1000);

  // Without Retry-After, writes are blocked for a minute, however often the job is promoted.
  await claw.runDelayedJobs();
  expect(listClosedNumbers()).toHaveLength(21);
  expect(await claw.services.redis.del(`hold-off:${claw.repo.installationId}`)).toBe(1);
  await claw.runDelayedJobs();
  expect(listClosedNumbers()).toEqual(duplicates);
  expect(duplicates.map((number) => claw.listBotComments(number).length)).toEqual(duplicates.map(() => 1));
});

it("retries a rate-limited App request instead of treating it as a permanent error", async () => {
  const claw = await startClaw({ issues });
  await claw.postComment(12, "/claw help");
  const answer = { status: 403, body: { message: "You have exceeded a secondary rate limit." } };
  const rateLimit = claw.github.injectFault({ path: /^\/app$/, times: Infinity, answer });
  await claw.restart();
  await sendReply(claw.services, { repoId: claw.repo.id, number: 15, key: "late", markdown: "Still here." });
  await claw.waitUntilIdle();
  rateLimit.remove();
  await claw.runDelayedJobs();
  expect(claw.listBotComments(15)).toEqual([expect.stringContaining("Still here.")]);
});

it("pushes once when a worker is suspended until its lease expires and another takes over its job", async () => {
  const { files, issues } = createUntestedProject();
  const environment = await startTestEnvironment({
    repos: { [REPO]: { files } },
    env: { ...NO_RATE_LIMIT_VARIABLES, CLAW_LEASE_SECONDS: "2" },
  });
  const { github } = environment;
  const supervisor = await ProcessSupervisor.open(environment);
  onTestFinished(() => supervisor.close().then(environment.close));
  const repo = github.getRepo(REPO);
  const listComments = () => repo.listComments(1).map(({ body }) => body);
  repo.seedItems(issues);
  const server = await supervisor.start("serve");
  await github.actAs("maintainer").createComment(REPO, 1, `/claw fix --tier small\n${fenceShellScript(FIX)}`);
  await expect.poll(() => listComments().at(-1), { timeout: 60_000 }).toContain("### Proposal");

  // The process is suspended after it creates the commit and before it creates the branch.
  const suspension = github.injectFault({
    method: "POST",
    path: "/git/commits",
    after: () => server.child.kill("SIGSTOP"),
  });
  await github.actAs("maintainer").createComment(REPO, 1, /^\/claw approve \w+$/m.exec(listComments().at(-1))[0]);
  await suspension.reached;
  const worker = await supervisor.start("worker");
  await expect.poll(() => listComments().join(), { timeout: 60_000 }).toContain("Opened pull request");

  server.child.kill("SIGCONT");
  await worker.stop();
  // A graceful shutdown waits for the job whose lease the process has lost.
  expect(await server.stop()).toBe(0);
  const pushes = github.requests.filter(({ method, path }) => method !== "GET" && /\/(git\/refs|pulls)/.test(path));
  expect(pushes.map(({ path, status }) => [path, status])).toEqual([
    [`/repos/${REPO}/git/refs`, 201],
    [`/repos/${REPO}/pulls`, 201],
  ]);
});
