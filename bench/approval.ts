import { setTimeout as sleep } from "node:timers/promises";
import { type LoadEnvironment, withLoadEnvironment } from "./load/environment.ts";
import { measureAppLatency, summarizeLatencies } from "./load/latency.ts";
import {
  fillCodingQueue,
  isProposal,
  matchWriteTo,
  parseProposalId,
  requestTriage,
  seedPair,
} from "./load/scenarios.ts";

const SAMPLE_COUNT = 30;
const CODING_REPO_COUNT = 4;
const SAMPLE_INTERVAL_MS = 200;

interface PendingProposal {
  repo: string;
  number: number;
  id: string;
}

async function createProposal(environment: LoadEnvironment, repo: string): Promise<PendingProposal> {
  const number = seedPair(environment, repo);
  const request = environment.waitForRequest((request) => matchWriteTo(repo, number)(request) && isProposal(request));
  await requestTriage(environment, repo, number);
  return { repo, number, id: parseProposalId(await request) };
}

/** Measures the latency of each approval's two writes: the comment on the duplicate, and the close. */
async function measureApprovals(environment: LoadEnvironment, proposals: PendingProposal[]) {
  const latencies = { comment: [] as number[], close: [] as number[] };
  for (const { repo, number, id } of proposals) {
    const isWrite = matchWriteTo(repo, number + 1);
    const isClose = (request) => isWrite(request) && request.method === "PATCH";
    const comment = { repo, number, body: `/claw approve ${id}` };
    const [commentMs, closeMs] = await measureAppLatency(environment, comment, [isWrite, isClose]);
    latencies.comment.push(commentMs);
    latencies.close.push(closeMs);
    await sleep(SAMPLE_INTERVAL_MS);
  }
  return latencies;
}

/**
 * Measures the time from `/claw approve` to the writes, while every coding slot is in use and more runs are queued.
 * The baseline is an idle, unthrottled Probot app that sends the same requests and stores nothing.
 */
export default function benchmarkApproval() {
  const options = { installations: CODING_REPO_COUNT + 2 * SAMPLE_COUNT, modelMs: 1000 };
  return withLoadEnvironment(options, async (environment) => {
    const repos = [...environment.repos];
    const claw = await environment.startServer();
    const proposals = await Promise.all(repos.splice(0, SAMPLE_COUNT).map((repo) => createProposal(environment, repo)));
    await fillCodingQueue(environment, repos.splice(0, CODING_REPO_COUNT));

    const [firstOwner] = proposals[0].repo.split("/");
    const itemsRequest = environment.waitForRequest(
      ({ body }) => body?.variables?.owner === firstOwner && body.query.startsWith("query Items"),
    );
    await claw.readUsage();
    const ours = await measureApprovals(environment, proposals);
    await claw.readUsage();
    const codingQueue = (await environment.jobs.getQueueDepths()).find(({ queue }) => queue === "coding");
    if (codingQueue.waiting === 0) throw new Error("The coding queue drained during the measurement.");
    await claw.stop("SIGKILL");

    await environment.servePlainProbot("commands", { ITEMS_QUERY: (await itemsRequest).body.query });
    const baselineProposals = repos.map((repo) => ({ repo, number: seedPair(environment, repo), id: "p1" }));
    // Claw has cached each installation's token before the approval, so the baseline gets a warm-up command too.
    for (const { repo, number } of baselineProposals) {
      const isReaction = ({ path }) => path.startsWith(`/repos/${repo}/`) && path.endsWith("/reactions");
      await measureAppLatency(environment, { repo, number, body: "/claw status" }, [isReaction]);
    }
    const baseline = await measureApprovals(environment, baselineProposals);
    return [
      ...summarizeLatencies("approval", ours.comment, baseline.comment),
      ...summarizeLatencies("approval-to-close", ours.close, baseline.close),
    ];
  });
}
