import { launchClaw } from "../../fakes/claw.ts";
import { callTool } from "../../fakes/model/steps.ts";
import { createProject, FIX, fenceShellScript, parseApprovedTree } from "../../fakes/sample-project.ts";
import { BYTES_PER_MB, readInfoField } from "./redis-info.ts";

const EDIT_COUNT = 30;

/** Measures the bytes written to Redis during a fix that adds an incompressible 2 MB file and edits it 30 times. */
export async function measureEditWrites() {
  const claw = await launchClaw(createProject());
  await using _cleanup = { [Symbol.asyncDispose]: () => claw.close() };
  const edits = Array.from(
    { length: EDIT_COUNT },
    (_, index) => `echo edit | dd of=data.bin bs=64K seek=${index} conv=notrunc`,
  );
  const commands = ["head -c 2MB /dev/urandom >data.bin", ...edits];
  claw.model.enqueueSteps("implementer", ...commands.map((command) => callTool("shell", { command })));

  // The AOF holds exactly the writes. Received bytes would include the polling of `waitUntilIdle`.
  const { redis } = claw.services;
  await redis.config("SET", "auto-aof-rewrite-percentage", 0);
  const initialBytes = await readInfoField(redis, "aof_current_size");
  await claw.postComment(1, `/claw fix --tier small\n${fenceShellScript(FIX)}`);
  await claw.approveProposal(1);
  const [{ head }] = claw.repo.listPullRequests();
  const proposal = claw.getProposal(1);
  if (claw.repo.getTreeSha(head.sha) !== parseApprovedTree(proposal) || !proposal.body.includes("data.bin")) {
    throw new Error("The pushed tree is not the approved tree with data.bin.");
  }
  const writtenBytes = (await readInfoField(redis, "aof_current_size")) - initialBytes;
  return [{ name: "growth-edits", ours: writtenBytes / BYTES_PER_MB, unit: "MB written to Redis" }];
}
