import { appendMarker, createMarker } from "../../github/comments.ts";
import { isPrivateRepo } from "../../github/contents.ts";
import { type Role, readRole } from "../../github/roles.ts";
import { HOUR_MS } from "../../lib/time.ts";
import { GATE_ACCESS } from "./access.ts";
import { type ActionContext, type ActionHandler, APPLY_VERDICT, completeAction, skipAction } from "./handler.ts";
import * as messages from "./messages.ts";
import type { OpenIssueAction } from "./schemas.ts";

const MAX_CLOCK_SKEW_MS = HOUR_MS;

interface OpenIssueFacts {
  /** The approver's role in the target repository. */
  approverRole: Role;
  isPrivateToPublic: boolean;
  /** The issue that an earlier attempt opened. */
  openedNumber: number | undefined;
}

export const openIssueHandler: ActionHandler<OpenIssueAction, OpenIssueFacts> = {
  writeCount: 1,
  formatAction: messages.formatOpenIssueAction,
  listItemNumbers: () => [],
  readFacts: (actions, context) => Promise.all(actions.map((action) => readActionFacts(action, context))),

  evaluateAction({ repoName }, { approverRole, isPrivateToPublic, openedNumber }) {
    if (openedNumber) return completeAction({ markdown: messages.formatIssueOpened(repoName, openedNumber) });
    if (approverRole !== "write") return skipAction(messages.formatNoTargetAccess(repoName));
    return isPrivateToPublic ? skipAction(messages.formatTargetIsPublic(repoName)) : APPLY_VERDICT;
  },

  async applyAction({ repoId, repoName, title, body }, _facts, { dependencies, proposal }) {
    const targetClient = await dependencies.github.getClient(repoId, GATE_ACCESS);
    const params = { ...targetClient.repoParams, title, body: appendMarker(body, getMarkerKey(proposal.id, repoId)) };
    const { data } = await targetClient.request("POST /repos/{owner}/{repo}/issues", params);
    return { markdown: messages.formatIssueOpened(repoName, data.number) };
  },
};

const getMarkerKey = (proposalId: string, repoId: number) => `${proposalId}/issue/${repoId}`;

async function readActionFacts(
  { repoId }: OpenIssueAction,
  { dependencies, client, approver, approverId, proposal }: ActionContext,
): Promise<OpenIssueFacts> {
  const targetClient = await dependencies.github.getClient(repoId);
  const [approverRole, isSourcePrivate, isTargetPrivate, appIssues] = await Promise.all([
    readRole(targetClient, approver, approverId),
    isPrivateRepo(client),
    isPrivateRepo(targetClient),
    targetClient.paginate("GET /repos/{owner}/{repo}/issues", {
      ...targetClient.repoParams,
      creator: client.login,
      state: "all",
      since: new Date(proposal.createdAt - MAX_CLOCK_SKEW_MS).toISOString(),
    }),
  ]);
  const marker = createMarker(getMarkerKey(proposal.id, repoId));
  return {
    approverRole,
    isPrivateToPublic: isSourcePrivate && !isTargetPrivate,
    openedNumber: appIssues.find(({ body }) => body?.endsWith(marker))?.number,
  };
}
