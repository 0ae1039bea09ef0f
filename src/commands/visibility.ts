// Who may see a private run and its proposals.
import type { Proposal } from "../approvals/proposal.ts";
import { isPrivateRun, type RunRecord } from "../engine/record.ts";
import type { RunStore } from "../engine/run-store.ts";
import type { Role } from "../github/roles.ts";

/** The sender of a command and the chat that receives the reply. On GitHub, `origin.chatId` is undefined. */
export interface Viewer {
  origin: { chatId?: number | undefined };
  role: Role;
  isTrustedGroup?: boolean | undefined;
}

/** A private run is visible in its own chat, in maintainers' direct chats and in trusted groups. */
export function canViewRun({ origin: { chatId }, role, isTrustedGroup }: Viewer, run: RunRecord): boolean {
  if (!isPrivateRun(run)) return true;
  if (chatId === undefined) return false;
  const isDirectChat = chatId > 0;
  return chatId === run.origin.chatId || !!isTrustedGroup || (isDirectChat && role === "write");
}

export async function canViewProposal(runs: RunStore, viewer: Viewer, proposal: Proposal): Promise<boolean> {
  if (proposal.thread) return true;
  const run = await runs.get(proposal.runId);
  return run !== undefined && canViewRun(viewer, run);
}

export async function filterViewableProposals(
  runs: RunStore,
  viewer: Viewer,
  proposals: Proposal[],
): Promise<Proposal[]> {
  const isViewable = await Promise.all(proposals.map((proposal) => canViewProposal(runs, viewer, proposal)));
  return proposals.filter((_, index) => isViewable[index]);
}
