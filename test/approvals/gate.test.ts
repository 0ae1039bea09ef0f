import { afterAll, afterEach, beforeAll, describe, expect, it, vi } from "vitest";
import { launchClaw, REPO } from "../../fakes/claw.ts";
import { DAY_MS } from "../../src/lib/time.ts";
import { createCrashReport } from "../support/duplicates.ts";

const OTHER_REPO = "acme/other";

// All tests share one App. Each uses its own issues.
let claw: Awaited<ReturnType<typeof launchClaw>>;
let nextIssueNumber = 100;

beforeAll(async () => {
  claw = await launchClaw({ repos: { [REPO]: {}, [OTHER_REPO]: {} } });
});
afterEach(() => {
  vi.restoreAllMocks();
  claw.github.clearFaults();
  claw.repo.setRole("maintainer", "write");
});
afterAll(() => claw.close());

/** Seeds a canonical issue and `duplicateCount` issues with the same title. */
function seedCluster(duplicateCount = 1) {
  const numbers = Array.from({ length: duplicateCount + 1 }, () => nextIssueNumber++);
  const [thread, ...duplicates] = numbers;
  claw.repo.seedItems(numbers.map((number) => createCrashReport(number, `Crash ${thread}`)));
  return {
    thread,
    duplicates,
    duplicate: duplicates[0],
    triageCommand: `/claw triage #${numbers.join(" #")}`,
    /** Lists the gated writes to this cluster, as "closed 101". */
    listWrites: () =>
      claw
        .listGatedWrites()
        .filter(({ number }) => numbers.includes(number))
        .map(({ action, number }) => `${action.replace("issue.", "")} ${number}`),
  };
}

/** Seeds a cluster and has Claw propose to close its duplicates. */
async function proposeCloses(duplicateCount = 1) {
  const cluster = seedCluster(duplicateCount);
  await claw.postComment(cluster.thread, cluster.triageCommand);
  return { ...cluster, id: claw.getProposal(cluster.thread).id };
}

const createComment = (number: number, body: string, login = "maintainer") =>
  claw.github.actAs(login).createComment(REPO, number, body);

const listLedgerEntries = async (id: string) =>
  (await claw.services.ledger.listRecent(100)).filter(({ proposalId }) => proposalId === id).reverse();

function advanceClock(ms: number) {
  const getRealTime = Date.now;
  vi.spyOn(Date, "now").mockImplementation(() => getRealTime() + ms);
}

/** Approves the latest proposal on `thread`, and uses a rate limit to run `beforeWrite` before the gate can write. */
async function approveWithDelayedWrite(thread: number, beforeWrite: () => unknown) {
  const { id } = claw.getProposal(thread);
  const answer = { status: 429, headers: { "retry-after": "600" } };
  const rateLimit = claw.github.injectFault({ path: "/graphql", times: Infinity, answer });
  await createComment(thread, `/claw approve ${id}`);
  await rateLimit.reached;
  await claw.waitUntilIdle();
  expect((await claw.services.proposals.get(id)).status).toBe("approved");
  await beforeWrite();
  rateLimit.remove();
  await claw.runDelayedJobs();
}

it("closes exactly the proposed items, only after an approval, and records that in the ledger", async () => {
  const { thread, duplicate, id, listWrites } = await proposeCloses();
  expect(claw.listBotComments(thread)).toEqual([
    expect.stringContaining("waiting"),
    expect.stringContaining(`(#${duplicate}) as a duplicate of #${thread}`),
  ]);
  expect(listWrites()).toEqual([]);

  expect(await claw.postComment(thread, "/claw approve")).toEqual([]);
  expect(listWrites()).toEqual([`closed ${duplicate}`]);
  expect(claw.repo.getIssue(duplicate).state_reason).toBe("duplicate");
  expect(claw.repo.getCanonicalNumber(duplicate)).toBe(thread);
  expect(claw.listBotComments(duplicate)).toEqual([expect.stringContaining(`#${thread}`)]);
  expect(claw.listBotComments(thread)[0]).toMatch(/done.*approved by `maintainer`.*#\d+ is closed/s);
  expect(await listLedgerEntries(id)).toMatchObject([
    { event: "proposed", repo: REPO },
    { event: "approved", by: "maintainer", channel: "comment" },
    { event: "done", action: "close", by: "maintainer" },
    { event: "applied" },
  ]);
  const tokenRequests = claw.github.requests.filter(({ path }) => path.endsWith("/access_tokens"));
  expect(tokenRequests.filter(({ body }) => body.permissions.contents === "write")).toEqual([]);

  await claw.github.actAs("maintainer").reopenItem(REPO, duplicate);
  expect(await claw.approveProposal(thread)).toEqual([expect.stringContaining("was approved")]);
  expect(claw.repo.getIssue(duplicate).state).toBe("open");
});

it("excludes the items after except, rejects ambiguous arguments, and undoes by id", async () => {
  const { thread, duplicates, id, listWrites } = await proposeCloses(3);
  const [first, second, third] = duplicates;
  const ambiguousArguments = [
    `but not #${second}`,
    id.slice(0, -1),
    "except",
    "except #99",
    "if CI passes",
    `${id}\nI would keep #${second} open.`,
    `${id}\nKeep ${second} open.`,
    `${id}\nLeave https://github.com/acme/widgets/issues/${second} open.`,
    `${id} except #${first} - #${third}`,
    `${id} except\n- #${first}–#${third}`,
    `${id} except #${first}\n#${second} (another system)`,
  ];
  for (const text of ambiguousArguments) await createComment(thread, `/claw approve ${text}`);
  await claw.waitUntilIdle();
  expect(claw.listBotComments(thread).slice(2)).toEqual(
    ambiguousArguments.map(() => expect.stringContaining("Nothing was approved")),
  );
  expect(await claw.postComment(thread, "/claw pending")).toEqual([expect.stringContaining(id)]);
  await claw.postComment(thread, `/claw Approve ${id.toUpperCase()}, thanks!\nExcept #${second}.`);
  expect(listWrites()).toEqual([`closed ${first}`, `closed ${third}`]);

  await claw.postComment(third, "/claw undo");
  expect(claw.getProposal(third).body).toContain(`**Reopen** #${first}`);
  expect(
    await claw.postComment(thread, `/claw undo ${id} except\n- #${first} and #${third} (those are right)`),
  ).toEqual([expect.stringContaining("nothing else")]);
  expect(listWrites()).toHaveLength(2);
  await claw.postComment(thread, `/claw undo ${id} except\n- #${third} (that one is right)\n\nMy mistake.`);
  expect(listWrites().slice(2)).toEqual([`reopened ${first}`]);
  expect(await claw.services.pairs.isDistinct(claw.repo.id, [first, thread])).toBe(true);
});

describe("approve without an id", () => {
  const idRequest = expect.stringContaining("add the proposal's id");

  it("asks for the id after a revision, which ends the previous proposal", async () => {
    const { thread, duplicate, id, listWrites } = await proposeCloses();
    await claw.postComment(thread, "/claw steer look again");
    expect(claw.getProposal(thread).id).not.toBe(id);
    expect(await claw.postComment(thread, `/claw approve ${id}`)).toEqual([expect.stringContaining("revision")]);
    expect(await claw.postComment(thread, "/claw approve")).toEqual([idRequest]);
    expect(listWrites()).toEqual([]);
    await claw.approveProposal(thread);
    expect(listWrites()).toEqual([`closed ${duplicate}`]);
  });

  it("does not apply to a proposal that was posted after it, or when two are pending", async () => {
    const { thread, triageCommand, listWrites } = seedCluster();
    claw.github.hooks.dropDeliveries("issue_comment");
    await createComment(thread, "/claw approve");
    const lateDelivery = claw.github.hooks.deliveries.at(-1);
    await claw.postComment(thread, triageCommand);
    await claw.github.hooks.redeliver(lateDelivery);
    await claw.waitUntilIdle();
    expect(claw.listBotComments(thread).at(-1)).toEqual(idRequest);

    await claw.postComment(thread, seedCluster().triageCommand);
    expect(await claw.postComment(thread, "/claw approve")).toEqual([idRequest]);
    expect(listWrites()).toEqual([]);
  });
});

it("skips a changed item even if its webhook was lost, and applies the other actions", async () => {
  const { thread, duplicates, listWrites } = await proposeCloses(3);
  const [edited, labeled, held] = duplicates;
  claw.github.hooks.dropDeliveries("issues.edited");
  await claw.github.actAs("outsider").editItem(REPO, edited, { body: "In fact it is something else." });
  await claw.github.actAs("maintainer").addLabels(REPO, labeled, "bug");
  await claw.github.actAs("maintainer").addLabels(REPO, held, "claw:hold");
  expect(await claw.approveProposal(thread)).toEqual([
    expect.stringMatching(new RegExp(`#${edited} has changed.*#${held} has the label \`claw:hold\``, "s")),
  ]);
  expect(listWrites()).toEqual([`closed ${labeled}`]);
  expect(claw.listBotComments(edited)).toEqual([]);
});

it("asks for confirmation after a reporter's new comment, but not after a command, bot or maintainer comment", async () => {
  const { thread, duplicates, listWrites } = await proposeCloses(3);
  const [first, second, third] = duplicates;
  await createComment(first, "Mine happens only on ARM, @everyone.", "outsider");
  // More comments than the items query returns, so the objection is found only by pagination.
  for (let index = 0; index < 21; index++) await createComment(first, "Ping", "stale[bot]");
  await createComment(third, "Not the same!", "outsider");
  await createComment(second, "/claw status", "outsider");
  await createComment(second, "Looks the same to me.");
  await createComment(second, "Marked as stale.", "stale[bot]");
  await claw.postComment(thread, "Any news?", "outsider");

  const [confirmation] = await claw.approveProposal(thread);
  expect(confirmation).toContain("> Mine happens only on ARM");
  expect(confirmation).toContain("> Not the same!");
  expect(confirmation).not.toContain("@everyone");
  expect(listWrites()).toEqual([`closed ${second}`]);
  await claw.postComment(thread, "/claw approve");
  expect(listWrites()).toEqual([`closed ${second}`, `closed ${first}`, `closed ${third}`]);
});

describe("makes no write", () => {
  it("after the approver loses access, and proposes the actions again", async () => {
    const { thread, duplicate, listWrites } = await proposeCloses();
    await approveWithDelayedWrite(thread, () => claw.repo.setRole("maintainer", "read"));
    expect(listWrites()).toEqual([]);
    expect(claw.getProposal(thread).body).toContain("no longer has write access");
    await claw.approveProposal(thread, "admin");
    expect(listWrites()).toEqual([`closed ${duplicate}`]);
  });

  it("after the approver loses access between the two writes of a slow action", async () => {
    const { thread, duplicate, listWrites } = await proposeCloses();
    claw.github.injectFault({
      method: "POST",
      path: `/issues/${duplicate}/comments`,
      after() {
        claw.repo.setRole("maintainer", "read");
        advanceClock(6000);
      },
    });
    await claw.approveProposal(thread);
    await claw.runDelayedJobs();
    expect(claw.getProposal(thread).body).toContain("no longer has write access");
    expect(listWrites()).toEqual([]);
  });

  it("if the approver's role is stale and GitHub rejects the request to refresh it", async () => {
    const { thread, duplicates, listWrites } = await proposeCloses(2);
    const itemsQuery = new RegExp(`item${duplicates[0]}.*item${duplicates[1]}`, "s");
    claw.github.injectFault({ path: "/graphql", body: itemsQuery, after: () => advanceClock(6000) });
    // The command makes the first permission request, and the gate the second.
    let requestCount = 0;
    const answer = { status: 403 };
    claw.github.injectFault({ path: "/permission", when: () => ++requestCount > 2, times: Infinity, answer });
    expect((await claw.approveProposal(thread)).join()).toContain("GitHub refused");
    expect(listWrites()).toEqual([]);
  });

  it("for an expired proposal, until its run is resumed and the new proposal is approved", async () => {
    const { thread, duplicate, id, listWrites } = await proposeCloses();
    await claw.services.proposals.update(id, ({ createdAt }) => ({ createdAt: createdAt - 8 * DAY_MS }));
    expect(await claw.approveProposal(thread)).toEqual([expect.stringContaining("expired")]);
    await claw.postComment(thread, "/claw resume");
    expect(listWrites()).toEqual([]);
    expect(claw.getProposal(thread).id).not.toBe(id);
    await claw.approveProposal(thread);
    expect(listWrites()).toEqual([`closed ${duplicate}`]);
  });

  it("if stop arrives before the approval, or between the approval and the write", async () => {
    const { thread, id, listWrites } = await proposeCloses();
    claw.github.hooks.holdDeliveries();
    await createComment(thread, "/claw stop");
    await createComment(thread, `/claw approve ${id}`);
    claw.github.hooks.releaseDeliveries();
    await claw.waitUntilIdle();
    expect(claw.listBotComments(thread).at(-1)).toContain("Its run was stopped");

    await claw.postComment(thread, "/claw resume");
    await approveWithDelayedWrite(thread, () => claw.postComment(thread, "/claw stop"));
    expect(listWrites()).toEqual([]);
  });

  it("if the stored actions differ from the approved ones", async () => {
    const { thread, duplicate, id, listWrites } = await proposeCloses();
    const replaceComment = ({ canonicalJson }) => ({
      canonicalJson: canonicalJson.replace('"comment":"', '"comment":"Something else. '),
    });
    await approveWithDelayedWrite(thread, () => claw.services.proposals.update(id, replaceComment));
    expect(listWrites()).toEqual([]);
    expect(claw.listBotComments(duplicate)).toEqual([]);
  });

  it("for an approval in another repository, or for a rejected proposal", async () => {
    const { thread, id, listWrites } = await proposeCloses();
    const otherRepo = claw.github.getRepo(OTHER_REPO);
    otherRepo.seedItems([createCrashReport(1)]);
    await claw.github.actAs("maintainer").createComment(OTHER_REPO, 1, `/claw approve ${id}`);
    await claw.waitUntilIdle();
    expect(otherRepo.listComments(1).at(-1).body).toContain("This repository has no proposal");

    await claw.postComment(thread, "/claw reject they differ on Windows");
    expect(claw.listBotComments(thread)[0]).toContain("rejected by `maintainer`: they differ on Windows");
    expect(await claw.approveProposal(thread)).toEqual([expect.stringContaining("was rejected")]);
    expect(listWrites()).toEqual([]);
  });
});

it("does not repeat a write that took effect although its request failed", async () => {
  const { thread, duplicate, listWrites } = await proposeCloses();
  const issuePath = `/issues/${duplicate}`;
  claw.github.injectFault({ method: "POST", path: `${issuePath}/comments`, failAfter: true });
  claw.github.injectFault({ method: "PATCH", path: issuePath, failAfter: true });
  await claw.approveProposal(thread);
  // One retry for each fault.
  await claw.runDelayedJobs();
  await claw.runDelayedJobs();
  await expect.poll(() => claw.listBotComments(thread)[0]).toContain("1 of 1 action done");
  expect(listWrites()).toEqual([`closed ${duplicate}`]);
  expect(claw.listBotComments(duplicate)).toHaveLength(1);
  const closeRequests = claw.github.requests.filter(
    ({ method, path }) => method === "PATCH" && path.endsWith(issuePath),
  );
  expect(closeRequests).toHaveLength(1);
});

it.each([1, 2])("undoes close number %i if it is in progress when the undo arrives", async (closeCount) => {
  const { thread, duplicates, id, listWrites } = await proposeCloses(3);
  const closedNumbers = duplicates.slice(0, closeCount);
  const close = claw.github.injectFault({ method: "PATCH", path: `/issues/${closedNumbers.at(-1)}`, hold: "after" });
  await createComment(thread, `/claw approve ${id}`);
  await close.reached;
  await createComment(thread, `/claw undo ${id}`);
  const findUndoRun = async () =>
    (await claw.services.runs.list({ repoId: claw.repo.id, number: thread })).find(
      ({ workflow }) => workflow === "undo",
    );
  await expect.poll(async () => (await findUndoRun())?.summary).toContain("Waiting");
  close.release();
  await expect.poll(async () => (await findUndoRun()).state).toBe("done");
  expect(listWrites()).toEqual(["closed", "reopened"].flatMap((verb) => closedNumbers.map((n) => `${verb} ${n}`)));
});

it("writes once after a restart, for two concurrent approvals that are each delivered twice", async () => {
  const { thread, duplicate, id, listWrites } = await proposeCloses();
  await claw.restart();
  await claw.addWorker();
  claw.github.hooks.duplicateDeliveries("issue_comment", 2);
  const approval = `/claw approve ${id}`;
  await Promise.all([createComment(thread, approval), createComment(duplicate, approval, "admin")]);
  await claw.waitUntilIdle();
  expect(listWrites()).toEqual([`closed ${duplicate}`]);
  expect((await listLedgerEntries(id)).map(({ event }) => event)).toEqual(["proposed", "approved", "done", "applied"]);
});
