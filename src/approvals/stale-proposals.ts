import type { RepoClient } from "../github/client.ts";
import { readPullRequest } from "../github/pull-requests.ts";
import type { SafeMarkdown } from "../lib/safe-markdown.ts";
import { getActionHandler } from "./actions/index.ts";
import { BLOCKERS, formatBlocker, formatHeadMoved } from "./actions/messages.ts";
import type { Action } from "./actions/schemas.ts";
import { endProposal, type LifecycleDependencies } from "./lifecycle.ts";

const findRequiredHead = (actions: Action[]) =>
  actions.map((action) => getActionHandler(action).getRequiredHead?.(action)).find(Boolean);

/** Returns why `actions` cannot be applied, if the pull request that they change has closed or has another head. */
export async function readStaleReason(client: RepoClient, actions: Action[]): Promise<SafeMarkdown | undefined> {
  const required = findRequiredHead(actions);
  const pullRequest = required && (await readPullRequest(client, required.number));
  if (!required || !pullRequest) return undefined;
  if (pullRequest.state !== "OPEN") return formatBlocker(required.number, BLOCKERS.notOpen);
  return pullRequest.tip === required.head ? undefined : formatHeadMoved(pullRequest);
}

/** Ends the pending proposals that a push to pull request `number`, or its close, has made stale. */
export async function endStaleProposals(
  dependencies: LifecycleDependencies,
  client: RepoClient,
  number: number,
): Promise<void> {
  const { proposals, runs } = dependencies;
  for (const { id, runId, status, actions } of await proposals.listOpen(client.repo.id)) {
    if (status !== "pending" || findRequiredHead(actions)?.number !== number) continue;
    // The webhook's payload can be older than the proposal, so the current state is read.
    const reason = await readStaleReason(client, actions);
    if (!reason || (await proposals.get(id))?.status !== "pending") continue;
    await runs.stop(runId, reason);
    await endProposal(dependencies, id, { status: "stopped", reason });
  }
}
