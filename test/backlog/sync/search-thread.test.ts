import { mkdtempSync, readdirSync, rmSync, truncateSync, utimesSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test, vi } from "vitest";
import { BUGS, createBacklogItem, createBugItems, generateItems, REWORDED_BUGS } from "../../../fakes/backlog-items.ts";
import { IndexUpdater } from "../../../src/backlog/sync/index-updater.ts";
import { SearchThread } from "../../../src/backlog/sync/search-thread.ts";
import { SnapshotStore } from "../../../src/backlog/sync/snapshot-store.ts";
import { UserError } from "../../../src/lib/user-error.ts";

const directory = mkdtempSync(join(tmpdir(), "claw-indexes-"));
const thread = new SearchThread(directory, { maxRepositories: 2 });
const log: any = { warn: vi.fn() };
afterAll(async () => {
  await thread.close();
  rmSync(directory, { recursive: true });
});

async function loadIndex(repoId: number, items) {
  await thread.call("createIndex", repoId);
  await thread.call("updateIndex", repoId, items, []);
}

/** Creates a mirror with one change per clock tick. */
const createFakeMirror = (items, epoch = "epoch"): any => ({
  readCount: 0,
  open: async () => epoch,
  incrementClock: async () => items.length + 1,
  getProgress: async () => ({ isInitialized: true }),
  async *readChangesAfter(start: number) {
    for (let tick = start; tick < items.length; tick++) {
      this.readCount++;
      yield { items: [items[tick]], removed: [], tick: tick + 1 };
    }
  },
});

test("keeps a separate, incrementally updated index for each repository", async () => {
  await loadIndex(1, createBugItems());
  await loadIndex(2, [createBacklogItem(1, ...BUGS[1]), createBacklogItem(50, ...BUGS[0])]);
  await thread.call("updateIndex", 1, [createBacklogItem(9, ...REWORDED_BUGS[0])], []);
  expect(await thread.call("findSimilarItems", 1, 1, { limit: 1 })).toMatchObject([
    { number: 9, title: REWORDED_BUGS[0][0] },
  ]);
  expect(await thread.call("searchItems", 1, "proxy", 1)).toMatchObject([{ number: 3 }]);

  await thread.call("updateIndex", 1, [], [9]);
  await expect(thread.call("findSimilarItems", 1, 9, {})).rejects.toThrow(UserError);
});

test("evicts the least recently used index, and rejects calls that need it", async () => {
  for (const repoId of [1, 2, 3]) await loadIndex(repoId, createBugItems());
  await thread.call("dropIndex", 3);
  await expect(thread.call("updateIndex", 3, createBugItems(), [])).rejects.toThrow("no search index");
  expect(await Promise.all([1, 2, 3].map((repoId) => thread.call("hasIndex", repoId)))).toEqual([false, true, false]);
  await expect(thread.call("findSimilarItems", 1, 1, {})).rejects.toThrow("no search index");
});

test("serializes concurrent updates, and rebuilds an evicted index", async () => {
  const updater = new IndexUpdater(thread, log);
  const items = [...generateItems(20, 10)];
  const edited = createFakeMirror([...items, createBacklogItem(20, ...BUGS[2])]);
  await Promise.all([updater.update(1, createFakeMirror(items)), updater.update(1, edited)]);
  expect(await thread.call("searchItems", 1, "proxy")).toMatchObject([{ number: 20 }]);

  for (const repoId of [2, 3]) await loadIndex(repoId, []);
  await updater.update(1, edited);
  expect(await thread.call("searchItems", 1, "proxy")).toMatchObject([{ number: 20 }]);
});

test("after a restart, loads the snapshot and indexes only later changes, unless the snapshot is invalid", async () => {
  const items = [...generateItems(510, 10), createBacklogItem(20, ...BUGS[2]), createBacklogItem(600, ...BUGS[2])];
  const countReadsAfterRestart = async (mirror) => {
    await thread.call("dropIndex", 7);
    await new IndexUpdater(thread, log).update(7, mirror);
    return mirror.readCount;
  };
  const runQueries = () => Promise.all([20, 500, 600].map((number) => thread.call("findSimilarItems", 7, number, {})));
  expect(await countReadsAfterRestart(createFakeMirror(items.slice(0, 510)))).toBe(510);
  expect(await countReadsAfterRestart(createFakeMirror(items))).toBe(2);
  const restoredResults = await runQueries();

  truncateSync(join(directory, "7.index"), 1000);
  expect(await countReadsAfterRestart(createFakeMirror(items))).toBe(512);
  expect(log.warn).toHaveBeenCalledOnce();
  expect(restoredResults).toEqual(await runQueries());
  expect(await countReadsAfterRestart(createFakeMirror(items, "recreated"))).toBe(512);
  expect(await countReadsAfterRestart(createFakeMirror(items.slice(0, 5), "recreated"))).toBe(5);

  await new SnapshotStore(directory).prune();
  utimesSync(join(directory, "7.index"), 0, 0);
  await new SnapshotStore(directory).prune();
  expect(readdirSync(directory)).toEqual([]);
});

test("handles queries and updates while it trains a label model", async () => {
  await loadIndex(
    1,
    [...generateItems(600, 30)].map((item) => ({ ...item, labels: ["bug"] })),
  );
  await loadIndex(2, createBugItems());
  const labels = thread.call("suggestLabels", 1, 600);
  const [searchResult, removal] = [thread.call("searchItems", 2, "proxy"), thread.call("updateIndex", 1, [], [599])];
  expect(await Promise.race([labels, searchResult])).toMatchObject([{ number: 3 }]);
  await removal;
  expect(await labels).toMatchObject([{ name: "bug" }]);
});

test("rejects pending and later calls when it is closed", async () => {
  const other = new SearchThread(directory);
  const rejection = expect(other.call("hasIndex", 1)).rejects.toThrow("stopped");
  await other.close();
  await rejection;
  await expect(other.call("hasIndex", 1)).rejects.toThrow("closed");
});
