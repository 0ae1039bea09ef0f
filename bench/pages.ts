import { launchClaw } from "../fakes/claw.ts";
import { FIX, fenceShellScript, ISSUE, PROJECT } from "../fakes/sample-project.ts";
import { scanKeys } from "../src/storage/key-scan.ts";
import { DASHBOARD_ENV, extractSignedPath, signIn } from "../test/channels/dashboard/support.ts";

const SMALL_STORE = {
  repoCount: 1,
  runCount: 10,
  proposalCount: 2,
  ledgerEntryCount: 50,
  journalEntryCount: 20,
  diffLineCount: 30,
  clusterSize: 3,
};
/** Ten times one month of 20 runs a day in three repositories, with one year of ledger entries. */
const LARGE_STORE = {
  repoCount: 30,
  runCount: 6000,
  proposalCount: 200,
  ledgerEntryCount: 50_000,
  journalEntryCount: 2000,
  diffLineCount: 3000,
  clusterSize: 100,
};
const REQUESTS_PER_PAGE = 15;

type StoreSize = typeof SMALL_STORE;

const createRange = (length: number) => Array.from({ length }, (_, index) => index);

async function measureDurationMs(operation: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await operation();
  return performance.now() - startedAt;
}

/** Runs one triage and one fix, copies their records up to `size`, and returns the paths of the pages to measure. */
async function populateStore(claw, size: StoreSize): Promise<Record<string, string>> {
  const { redis, jobs, github, runs, proposals, ledger } = claw.services;
  await redis.config("SET", "appendfsync", "no");
  const itemRefs = createRange(size.clusterSize).map((index) => `#${index + 2}`);
  await claw.postComment(2, `/claw triage ${itemRefs.join(" ")}`);
  const generateCode = `seq -f 'export const value%g = compute("some text", [1, 2, 3]);' ${size.diffLineCount} | split -l 100 --additional-suffix=.js - values-`;
  await claw.postComment(1, `/claw fix --tier small\n${fenceShellScript(`${FIX}\n${generateCode}`)}`);
  if (!claw.getProposal(1).body.includes("values-")) await claw.approveProposal(1);
  await jobs.setPaused(true);

  const [fixRun, triageRun] = await runs.list();
  const proposal = await proposals.get(claw.getProposal(2).id);
  const [repo] = await github.listRepos();
  const [ledgerEntry] = await ledger.listRecent(1);
  for (const index of createRange(size.repoCount - 1)) {
    await github.registerRepo({ ...repo, id: repo.id + index + 1, fullName: `acme/other-${index}` });
  }
  for (const index of createRange(size.runCount)) {
    const json = JSON.stringify({ ...triageRun, id: `r${index}`, state: "done" });
    await redis.multi().set(`run:r${index}`, json).zadd("run-index:all", index, `r${index}`).exec();
  }
  for (const index of createRange(size.proposalCount)) {
    await proposals.create({ ...proposal, id: `p${index}`, runId: `r${index}` });
  }
  for (const index of createRange(size.ledgerEntryCount)) {
    const text = `#${index} is closed as a duplicate of #1.`;
    await ledger.append(`copy/${index}`, { ...ledgerEntry, event: "done", action: "close", text });
  }
  for (const index of createRange(size.journalEntryCount)) {
    await runs.appendToJournal(fixRun.id, {
      type: "activity",
      text: `$ step ${index}`,
      detail: "output\n".repeat(100),
    });
  }
  return {
    overview: "/",
    proposals: "/proposals",
    runs: "/runs",
    ledger: "/ledger",
    "linked-diff": extractSignedPath(claw.getProposal(1).body),
    "fix-run": `/runs/${fixRun.id}`,
    "triage-run": `/runs/${triageRun.id}`,
    "triage-proposal": `/proposals/${proposal.id}`,
  };
}

/** Returns durations in milliseconds, by figure name. */
async function measurePages(size: StoreSize): Promise<Record<string, number>> {
  const duplicates = createRange(size.clusterSize).map((index) => ({
    number: index + 2,
    title: "Crash on save",
    body: `Report ${index}. ${"It dies. ".repeat(100)}`,
  }));
  await using resources = new AsyncDisposableStack();
  const claw = await launchClaw({ files: PROJECT, issues: [ISSUE, ...duplicates], env: DASHBOARD_ENV });
  resources.defer(claw.close);
  const pagePaths = await populateStore(claw, size);
  const fetchPage = await signIn(claw);
  const loadPage = async (path: string) => {
    const response = await fetchPage(path);
    if (!response.ok) throw new Error(`GET ${path} returned status ${response.status}.`);
    await response.text();
  };
  const figures = {};
  for (const [name, path] of Object.entries(pagePaths)) {
    const durationsMs = [];
    for (const _ of createRange(REQUESTS_PER_PAGE)) durationsMs.push(await measureDurationMs(() => loadPage(path)));
    figures[`page-${name}-first`] = durationsMs[0];
    figures[`page-${name}`] = durationsMs.toSorted((left, right) => left - right)[Math.floor(REQUESTS_PER_PAGE / 2)];
  }
  return { ...figures, "backup-read": await measureDurationMs(() => Array.fromAsync(scanKeys(claw.services.store))) };
}

/** The first and the median load time of each page over loopback. `ours` is the large store, `baseline` the small one. */
export default async function benchmarkPages() {
  const baseline = await measurePages(SMALL_STORE);
  const ours = await measurePages(LARGE_STORE);
  return Object.keys(ours).map((name) => ({ name, ours: ours[name], baseline: baseline[name], unit: "ms" }));
}
