import { expect, it, vi } from "vitest";
import { createClosedIssues, createDistinctReport, TWO_DUPLICATE_PAIRS } from "../../support/backlog.ts";
import { REPO, startClaw } from "../../support/claw.ts";

const SYNC_QUERY = { path: "/graphql", body: "query Backlog" };

async function startMirror(options) {
  const claw = await startClaw(options);
  const client = await claw.services.github.getClientByName(REPO);
  const listItems = () => claw.services.backlogs.listItems(client);
  const listNumbers = async () => (await listItems()).map(({ number }) => number).sort((a, b) => a - b);
  const listSyncRequests = () => claw.github.requests.filter(({ body }) => body?.query?.includes(SYNC_QUERY.body));
  const syncUntilCurrent = async () => {
    while (!(await claw.services.backlogs.syncNextBatch(client)).isCurrent);
  };
  return { claw, client, listItems, listNumbers, listSyncRequests, syncUntilCurrent };
}

it("mirrors closed items, changed files, linked issues and both kinds of duplicate mark", async () => {
  const createMarkedIssue = (author) => ({ state: "closed", comments: [{ author, body: "Duplicate of #1" }] });
  const { claw, listItems, listSyncRequests } = await startMirror({
    issues: [
      createDistinctReport(0, { labels: ["bug"] }),
      createDistinctReport(0, { duplicateOf: 1 }),
      createDistinctReport(0, createMarkedIssue("maintainer")),
      createDistinctReport(0, { ...createMarkedIssue("outsider"), body: null, author: null }),
      { title: "Embed fonts", body: "Fixes #1", pull: { files: ["src/pdf.js"] } },
    ],
  });
  expect(await listItems()).toMatchObject([
    { number: 1, kind: "issue", state: "open", labels: ["bug"], duplicateOf: null },
    { number: 2, state: "closed", duplicateOf: 1 },
    { number: 3, duplicateOf: 1 },
    { number: 4, body: "", duplicateOf: null },
    { number: 5, kind: "pr", files: ["src/pdf.js"], closes: [1] },
  ]);

  const requestCount = listSyncRequests().length;
  await claw.github.actAs("maintainer").reopenItem(REPO, 2);
  await claw.waitUntilIdle();
  expect((await listItems())[1]).toMatchObject({ state: "open", duplicateOf: null });
  expect(listSyncRequests().length - requestCount).toBe(1);
});

it("stays consistent despite late, reordered and lost webhooks, in every worker", async () => {
  const { claw, client, listNumbers } = await startMirror({ issues: TWO_DUPLICATE_PAIRS.slice(0, 5) });
  claw.github.addRepo("acme/gadgets", {});
  const worker = await claw.addWorker();
  const searchTopMatch = async ({ services }, text) => (await services.backlogs.searchItems(client, text))[0];
  expect((await searchTopMatch(worker, "PDF fonts")).title).toBe(createDistinctReport(0).title);

  const admin = claw.github.actAs("admin");
  claw.github.hooks.holdDeliveries();
  const { number } = await admin.openIssue(REPO, createDistinctReport(2));
  expect(await searchTopMatch(claw, "tooltips unreadable")).toMatchObject({ number });
  await admin.editItem(REPO, number, { title: "First" });
  await admin.editItem(REPO, number, createDistinctReport(3));
  claw.github.hooks.releaseDeliveries((held) => held.reverse());
  await claw.waitUntilIdle();
  expect(await searchTopMatch(worker, "CSV semicolons")).toMatchObject({
    number,
    title: createDistinctReport(3).title,
  });

  claw.github.hooks.dropDeliveries("issues", 4);
  await admin.deleteIssue(REPO, 2);
  await admin.transferIssue(REPO, 3, "acme/gadgets");
  await admin.openIssue(REPO, createDistinctReport(2));
  expect(await listNumbers()).toEqual([1, 4, 5, 6, 7]);
  expect((await searchTopMatch(worker, "PDF fonts"))?.title).not.toBe(createDistinctReport(0).title);
  const gadgets = await claw.services.github.getClientByName("acme/gadgets");
  expect(await claw.services.backlogs.listItems(gadgets)).toMatchObject([
    { number: 1, title: createDistinctReport(0).title },
  ]);

  await claw.repo.uninstall();
  await claw.waitUntilIdle();
  expect(await claw.services.redis.keys(`claw:backlog:${claw.repo.id}:*`)).toEqual([]);
});

it("reports the initial sync of a large backlog without occupying a worker, and resumes it after a restart", async () => {
  const { claw, listSyncRequests } = await startMirror({
    issues: [...TWO_DUPLICATE_PAIRS.slice(0, 5), ...createClosedIssues(600)],
  });
  const stalled = claw.github.injectFault({ ...SYNC_QUERY, when: () => listSyncRequests().length > 5, hold: "before" });
  await claw.github.actAs("maintainer").createComment(REPO, 3, "/claw similar");
  await stalled.reached;
  await vi.waitFor(async () => {
    expect(claw.listBotComments(3).join()).toContain("Reading the backlog");
    expect(await claw.services.jobs.getQueueDepths()).toContainEqual(
      expect.objectContaining({ queue: "triage", active: 0 }),
    );
  }, 30_000);

  stalled.release();
  await claw.restart();
  await claw.waitUntilIdle();
  await claw.runDelayedJobs();
  expect(claw.listBotComments(3).slice(1)).toEqual([expect.stringContaining("| #2 |")]);
  const fetchedItems = listSyncRequests().flatMap(({ body }) => body.query.match(/item\d{4}:/g) ?? []);
  expect(fetchedItems).toHaveLength(600);
});

it("halves the batch after a timeout, and omits the files of a pull request whose query keeps failing", async () => {
  const { claw, listItems } = await startMirror({
    issues: [...createClosedIssues(3), { number: 7, title: "Vendor it all", pull: { files: ["a"] } }],
  });
  claw.github.injectFault({
    ...SYNC_QUERY,
    body: /item7:.*files\(/s,
    times: Number.POSITIVE_INFINITY,
    answer: { status: 504 },
  });
  const items = await listItems();
  expect(items).toHaveLength(4);
  expect(items.at(-1)).toMatchObject({ number: 7, files: [] });
});

it("finds more updates than one page lists, with no webhook for any", async () => {
  const { claw, listNumbers, syncUntilCurrent } = await startMirror({ issues: createClosedIssues(5) });
  await syncUntilCurrent();
  claw.repo.seedItems(createClosedIssues(130).slice(5));
  expect(await listNumbers()).toHaveLength(130);
});

it("becomes current although a webhook arrives during every request", async () => {
  const { claw, listNumbers, listSyncRequests } = await startMirror({ issues: createClosedIssues(5) });
  const scheduleRefresh = () => claw.services.backlogs.scheduleRefresh(claw.repo.id, [1001]);
  claw.github.injectFault({ ...SYNC_QUERY, times: Number.POSITIVE_INFINITY, before: scheduleRefresh });
  expect(await listNumbers()).toHaveLength(5);
  expect(listSyncRequests()).toHaveLength(2);
});

it("pauses the background sync when only the reserved GraphQL points remain", async () => {
  const { claw, client, syncUntilCurrent } = await startMirror({
    issues: createClosedIssues(600),
    limits: { requests: 20 },
  });
  await expect(syncUntilCurrent()).rejects.toThrow("Backlog sync is paused");
  const { rateLimit } = await client.queryGraphql(
    "query($owner: String!, $repo: String!) { rateLimit { remaining } repository(owner: $owner, name: $repo) { id } }",
    {},
    { parse: (data) => data } as any,
  );
  expect(rateLimit.remaining).toBeGreaterThan(3);
  expect(claw.logs).toEqual([]);
});
