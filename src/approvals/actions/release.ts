import { z } from "zod";
import { defineStateKey } from "../../engine/state-store.ts";
import { appendMarker } from "../../github/comments.ts";
import { ignoreNotFound } from "../../github/errors.ts";
import { readReleaseRuns, readTag } from "../../github/releases.ts";
import { hasDifferentWorkflows } from "../../github/workflow-files.ts";
import { RetryLaterError } from "../../lib/retry-later.ts";
import { MINUTE_MS } from "../../lib/time.ts";
import {
  type ActionContext,
  type ActionHandler,
  type ActionResult,
  type ActionVerdict,
  APPLY_VERDICT,
  completeAction,
  getRunState,
  skipAction,
  type WriteContext,
} from "./handler.ts";
import * as messages from "./messages.ts";
import type { ReleaseAction } from "./schemas.ts";

/** If no workflow run starts within this time, the tag is assumed to trigger none. It is also the polling interval. */
const WORKFLOW_START_TIMEOUT_MS = MINUTE_MS;

interface ReleaseFacts {
  /** The commit that the tag points to, if the tag exists. */
  taggedCommit: string | undefined;
  /** The published release of the tag. */
  release: { isCreatedByApp: boolean; url: string } | undefined;
  /** The draft that an earlier attempt created. */
  draftId: number | undefined;
  /**
   * Whether the tag's workflows must attach their assets to a draft, because GitHub will refuse them after publication.
   * The App cannot read the repository's setting, so this is inferred from the previous release.
   */
  needsDraft: boolean;
  /** Undefined until Claw has created the draft and its tag. */
  haveWorkflowsSucceeded: boolean | undefined;
}

export const releaseHandler: ActionHandler<ReleaseAction, ReleaseFacts> = {
  writesContents: true,
  needsWorkflowsPermission: ({ commit }, { client }) => hasDifferentWorkflows(client, commit),
  writeCount: 2,
  formatAction: messages.formatReleaseAction,
  listItemNumbers: () => [],
  readFacts: (actions, context) => Promise.all(actions.map((action) => readActionFacts(action, context))),
  evaluateAction,
  applyAction,
};

const getTaggedAtKey = (tag: string) => defineStateKey(`tagged-at/${tag}`, z.number());

function createResult({ tag, commit }: ReleaseAction, url: string): ActionResult {
  return { markdown: messages.formatReleased(tag, url), sha: commit };
}

async function readActionFacts({ tag, commit }: ReleaseAction, context: ActionContext): Promise<ReleaseFacts> {
  const { client } = context;
  const [response, { data: recentReleases }, existingTag, taggedAt] = await Promise.all([
    ignoreNotFound(client.request("GET /repos/{owner}/{repo}/releases/tags/{tag}", { ...client.repoParams, tag })),
    client.request("GET /repos/{owner}/{repo}/releases", client.repoParams),
    readTag(client, tag),
    getRunState(context).get(getTaggedAtKey(tag)),
  ]);
  const previous = recentReleases.find(({ draft }) => !draft);
  const ownDraft = recentReleases.find(
    ({ draft, tag_name, author }) => draft && tag_name === tag && author.login === client.login,
  );
  const readWorkflowSuccess = async (startTime: number) => {
    const runs = await readReleaseRuns(client, { name: tag, commit });
    if (runs.length === 0) return Date.now() > startTime + WORKFLOW_START_TIMEOUT_MS;
    return runs.every(({ conclusion }) => ["success", "skipped", "neutral"].includes(conclusion ?? ""));
  };
  return {
    taggedCommit: existingTag?.commit,
    release: response && { isCreatedByApp: response.data.author.login === client.login, url: response.data.html_url },
    draftId: ownDraft && Number(ownDraft.id),
    needsDraft: previous?.immutable === true && previous.assets.length > 0,
    haveWorkflowsSucceeded: ownDraft && taggedAt ? await readWorkflowSuccess(taggedAt) : undefined,
  };
}

function evaluateAction(action: ReleaseAction, facts: ReleaseFacts): ActionVerdict {
  const { taggedCommit, release, haveWorkflowsSucceeded } = facts;
  // GitHub ignores `target_commitish` for an existing tag, and would release the wrong commit.
  if (taggedCommit && taggedCommit !== action.commit) return skipAction(messages.formatTagConflict(action.tag));
  if (release?.isCreatedByApp) return completeAction(createResult(action, release.url));
  if (release) return skipAction(messages.formatAlreadyReleased(action.tag));
  if (haveWorkflowsSucceeded !== false) return APPLY_VERDICT;
  return { type: "wait", markdown: messages.formatWaitingForAssets(action.tag), recheckMs: WORKFLOW_START_TIMEOUT_MS };
}

async function applyAction(action: ReleaseAction, facts: ReleaseFacts, context: WriteContext): Promise<ActionResult> {
  const { client, markerKey, assertAuthorized } = context;
  const { tag, commit, notes, prerelease } = action;
  const { taggedCommit, draftId, needsDraft, haveWorkflowsSucceeded } = facts;
  const draft = needsDraft && !haveWorkflowsSucceeded;
  const body = appendMarker(notes, markerKey);
  const params = { ...client.repoParams, tag_name: tag, target_commitish: commit, name: tag, body, prerelease, draft };
  const { data } = await (draftId
    ? client.request("PATCH /repos/{owner}/{repo}/releases/{release_id}", { ...params, release_id: draftId })
    : client.request("POST /repos/{owner}/{repo}/releases", params));
  if (!draft) return createResult(action, data.html_url);

  // A draft creates no tag and triggers no workflow.
  if (!taggedCommit) {
    await assertAuthorized();
    const ref = `refs/tags/${tag}`;
    await client.request("POST /repos/{owner}/{repo}/git/refs", { ...client.repoParams, ref, sha: commit });
  }
  await getRunState(context).set(getTaggedAtKey(tag), Date.now());
  // The next pass evaluates the new facts, and waits for the workflows.
  throw new RetryLaterError(messages.formatWaitingForAssets(tag), 0);
}
