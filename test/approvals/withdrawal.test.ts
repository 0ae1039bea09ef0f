import { afterAll, afterEach, beforeAll, expect, it } from "vitest";
import { launchClaw, REPO } from "../../fakes/claw.ts";
import { createRetentionTask, voidRestoredApproval } from "../../src/approvals/maintenance.ts";
import { createCrashReport } from "../support/duplicates.ts";

const INBOX = 1;

// All tests share one App. Each uses its own pull request or issues.
let claw: Awaited<ReturnType<typeof launchClaw>>;

beforeAll(async () => {
  claw = await launchClaw({ issues: [{ number: INBOX, title: "Inbox" }] });
});
afterEach(() => claw.repo.setRole("maintainer", "write"));
afterAll(() => claw.close());

const actAs = (login = "maintainer") => claw.github.actAs(login);
const getStatus = async (id: string) => (await claw.services.proposals.get(id)).status;

/** Posts a comment whose webhook never arrives. */
async function postLostComment(number: number, body: string, login?: string) {
  claw.github.hooks.loseDelivery(({ payload }) => payload.comment?.body === body);
  await actAs(login).createComment(REPO, number, body);
}

/** Opens a pull request with a pending check, and has Claw propose to merge it. */
async function proposeMerge() {
  const { number, head } = await actAs("admin").openPullRequest(REPO, { title: "Add notes" });
  claw.github.ci.reportCheck(REPO, head.sha);
  await claw.postComment(number, "/claw merge", "admin");
  const { id } = claw.getProposal(number);
  return {
    number,
    id,
    branch: head.ref,
    async approve({ thread = number, login = "maintainer" } = {}) {
      const comment = await actAs(login).createComment(REPO, thread, `/claw approve ${id}`);
      await claw.waitUntilIdle();
      return comment;
    },
    async passChecks() {
      claw.github.ci.reportCheck(REPO, head.sha, { conclusion: "success" });
      await claw.waitUntilIdle();
    },
    isMerged: () => claw.repo.getPullRequest(number).merged,
  };
}

async function proposeCloses(duplicateCount: number) {
  const items = [...claw.repo.listIssues(), ...claw.repo.listPullRequests()];
  const thread = Math.max(...items.map(({ number }) => number)) + 1;
  const duplicates = Array.from({ length: duplicateCount }, (_, index) => thread + index + 1);
  claw.repo.seedItems([thread, ...duplicates].map((number) => createCrashReport(number, `Crash ${thread}`)));
  await claw.postComment(thread, `/claw triage #${[thread, ...duplicates].join(" #")}`);
  return { thread, duplicates, id: claw.getProposal(thread).id };
}

it.each([
  ["deleted", (id: number) => actAs().deleteComment(REPO, id)],
  ["edited", (id: number) => actAs().editComment(REPO, id, "Not yet")],
])("does not merge after the approval, given in another thread, is %s", async (verb, withdraw) => {
  const merge = await proposeMerge();
  await withdraw((await merge.approve({ thread: INBOX })).id);
  await merge.passChecks();
  expect(merge.isMerged()).toBe(false);
  expect(claw.getProposal(merge.number).body).toContain(`The comment that approved it was ${verb}.`);
});

it.each([
  ["a reject in another thread", "rejected", ({ id }) => postLostComment(INBOX, `/claw reject ${id}`)],
  ["a stop", "stopped", ({ number }) => postLostComment(number, "/claw stop")],
  [
    "a reject in a review",
    "rejected",
    ({ number }) => {
      claw.github.hooks.loseDelivery("pull_request_review");
      return actAs().submitReview(REPO, number, { body: "/claw reject" });
    },
  ],
])("does not merge after %s whose webhook was lost", async (_, status, withdraw) => {
  const merge = await proposeMerge();
  await merge.approve();
  await withdraw(merge);
  await merge.passChecks();
  expect([merge.isMerged(), await getStatus(merge.id)]).toEqual([false, status]);
});

it("does not act on an approval that follows a lost reject", async () => {
  const { thread, duplicates, id } = await proposeCloses(1);
  await postLostComment(thread, `/claw reject ${id} they differ`);
  await claw.approveProposal(thread, "admin");
  expect(claw.listBotComments(thread)[0]).toContain("rejected by `maintainer`: they differ");
  expect(claw.listBotComments(duplicates[0])).toEqual([]);
  expect((await claw.services.proposals.readDeclinedCloses(claw.repo.id)).has(duplicates[0], thread)).toBe(true);
});

it("waits while comments cannot be read, ignores refused rejects, and ends a second proposal of the merge", async () => {
  const merge = await proposeMerge();
  await claw.postComment(merge.number, "/claw merge --method squash");
  const secondId = claw.getProposal(merge.number).id;
  await merge.approve();
  await postLostComment(merge.number, `/claw reject ${merge.id}`, "outsider");
  const outage = claw.github.injectFault({ path: "/issues/comments?", times: Infinity, answer: { status: 403 } });
  await merge.passChecks();
  expect([merge.isMerged(), await getStatus(merge.id)]).toEqual([false, "approved"]);
  outage.remove();
  await claw.runDelayedJobs();
  expect([merge.isMerged(), await getStatus(secondId)]).toEqual([true, "stopped"]);
});

it("does not transfer an approval to the next owner of the approver's login", async () => {
  const merge = await proposeMerge();
  claw.repo.setRole("ada", "write");
  await merge.approve({ login: "ada" });
  claw.github.releaseLogin("ada");
  claw.repo.setRole("ada", "write");
  await merge.passChecks();
  expect([merge.isMerged(), await getStatus(merge.id)]).toEqual([false, "void"]);
});

it.each([
  ["comment", (number: number) => actAs().createComment(REPO, number, "/claw reject")],
  ["review", (number: number) => actAs().submitReview(REPO, number, { body: "/claw reject" })],
])("withdraws a waiting approval on a reject without an id in a %s", async (_, reject) => {
  const merge = await proposeMerge();
  await merge.approve();
  await reject(merge.number);
  await claw.waitUntilIdle();
  expect(await getStatus(merge.id)).toBe("rejected");
});

it("withdraws an approval on a reject that also names an unknown proposal", async () => {
  const merge = await proposeMerge();
  await merge.approve();
  const unknownId = `p${[...merge.id.slice(1)].reverse().join("")}`;
  expect((await claw.postComment(INBOX, `/claw reject ${unknownId} ${merge.id}`)).join()).toContain(unknownId);
  expect(await getStatus(merge.id)).toBe("rejected");
});

it("finds a lost reject at the end of a long comment that follows 100 others", async () => {
  const { thread, id } = await proposeCloses(1);
  for (let index = 0; index < 100; index++) await postLostComment(INBOX, `Comment ${index}`, "outsider");
  await postLostComment(thread, `${"They differ. ".repeat(200)}\n\n/claw reject ${id}`);
  await claw.approveProposal(thread, "admin");
  expect(await getStatus(id)).toBe("rejected");
});

it("does not propose the old head again on a resume after a push", async () => {
  const merge = await proposeMerge();
  await actAs("admin").pushFiles(REPO, merge.branch, { "other.txt": "x" }, { from: "main", force: true });
  await claw.waitUntilIdle();
  await claw.postComment(merge.number, "/claw resume");
  expect(claw.getProposal(merge.number).id).toBe(merge.id);
  expect(claw.listBotComments(merge.number)[0]).toContain("Give the command again");
});

it("refuses a replayed approval that is older than a restore", async () => {
  const { thread, duplicates, id } = await proposeCloses(1);
  claw.github.advanceClock(-5000);
  await postLostComment(thread, `/claw approve ${id}`);
  claw.github.advanceClock(5000);
  const delivery = claw.github.hooks.deliveries.findLast(({ event }) => event === "issue_comment");
  const key = `proposal:${id}`;
  const restored: any = voidRestoredApproval({ type: "string", key, value: await claw.services.redis.get(key) } as any);
  await claw.services.redis.set(key, restored.value);
  await claw.github.hooks.redeliver(delivery);
  await claw.waitUntilIdle();
  expect(claw.listBotComments(thread).at(-1)).toContain("restored from a backup after this approval");
  expect(claw.repo.getIssue(duplicates[0]).state).toBe("open");
});

it("records a close that was interrupted before a stop, and undoes it after retention", async () => {
  const { thread, duplicates, id } = await proposeCloses(3);
  const [closed, excluded, untouched] = duplicates;
  // The close takes effect, but the response postpones the worker's next attempt until after the stop.
  claw.github.injectFault({
    method: "PATCH",
    path: `/issues/${closed}`,
    failAfter: { status: 429, headers: { "retry-after": "2" } },
  });
  await claw.postComment(thread, `/claw approve ${id} except #${excluded}`);
  await claw.postComment(thread, "/claw stop");
  const entries = (await claw.services.ledger.listRecent(10)).filter(({ proposalId }) => proposalId === id);
  expect(entries.slice(0, 2)).toMatchObject([{ event: "done", action: "close" }, { event: "stopped" }]);

  await createRetentionTask(0).run(claw.services, "", { isLast: false });
  expect(await claw.services.proposals.get(id)).toBeUndefined();
  await claw.postComment(thread, `/claw undo ${id}`);
  await expect.poll(() => claw.repo.getIssue(closed).state, { timeout: 20_000 }).toBe("open");
  await claw.waitUntilIdle();
  const declined = await claw.services.proposals.readDeclinedCloses(claw.repo.id);
  expect([closed, excluded, untouched].map((number) => declined.has(number, thread))).toEqual([true, true, false]);
});
