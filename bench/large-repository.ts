import { setTimeout as sleep } from "node:timers/promises";
import { launchClaw, REPO } from "../fakes/claw.ts";
import { createProject, FIX, fenceShellScript, generateFiles, parseApprovedTree } from "../fakes/sample-project.ts";

/**
 * Measures the time from `/claw fix` to a verified proposal on 50,000 files, including the git mirror and checkouts.
 * The baseline has 50 files.
 */
export default async function measureLargeRepository() {
  return [{ name: "large-repository", ours: await measureFixMs(50_000), baseline: await measureFixMs(50), unit: "ms" }];
}

async function measureFixMs(fileCount: number) {
  const claw = await launchClaw(createProject(generateFiles(fileCount)));
  await using _cleanup = { [Symbol.asyncDispose]: () => claw.close() };
  const startTime = Date.now();
  await claw.github.actAs("maintainer").createComment(REPO, 1, `/claw fix\n${fenceShellScript(FIX)}`);
  // Sandboxes are deleted after the proposal, which on a slow disk can exceed the timeout of `waitUntilIdle`.
  while (["queued", "running"].includes((await claw.services.runs.list())[0]?.state ?? "queued")) await sleep(50);
  await claw.waitUntilIdle();
  const durationMs = (await claw.services.proposals.get(claw.getProposal(1).id)).createdAt - startTime;
  await claw.approveProposal(1);
  const [{ head }] = claw.repo.listPullRequests();
  if (claw.repo.getTreeSha(head.sha) !== parseApprovedTree(claw.getProposal(1)))
    throw new Error("The pushed tree differs from the approved tree.");
  return durationMs;
}
