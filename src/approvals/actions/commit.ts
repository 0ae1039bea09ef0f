import { isUtf8 } from "node:buffer";
import { z } from "zod";
import type { Run } from "../../engine/run.ts";
import { defineStateKey } from "../../engine/state-store.ts";
import { type ChangeSet, changeSetSchema } from "../../git/change-set.ts";
import { listChangeEntries } from "../../git/changes.ts";
import type { TreeEntry } from "../../git/trees.ts";
import type { RepoClient } from "../../github/client.ts";
import { hasDifferentWorkflows, WORKFLOWS_DIRECTORY } from "../../github/workflow-files.ts";
import { UserError } from "../../lib/user-error.ts";
import { type ActionContext, getGitMirror, getRunState } from "./handler.ts";
import * as messages from "./messages.ts";
import type { ChangeRef, SignedContent } from "./schemas.ts";

// GitHub times out on a create-tree request with about 200 entries or 2.5 MB, so a larger tree is built incrementally.
const MAX_ENTRIES_PER_REQUEST = 100;
/** Text files are inlined in the create-tree request, which saves one write per file. */
const MAX_INLINE_BYTES_PER_REQUEST = 1_000_000;

const treeProgressSchema = z.object({ sha: z.string(), entryCount: z.number() });
const fileModeSchema = z.enum(["100644", "100755", "120000", "160000"]);

const getChangeKey = ({ base, tree }: ChangeRef) => defineStateKey(`change/${base}/${tree}`, changeSetSchema);
const getTreeProgressKey = ({ base, tree }: ChangeRef) => defineStateKey(`tree/${base}/${tree}`, treeProgressSchema);
const getBlobUploadedKey = (sha: string) => defineStateKey(`blob/${sha}`, z.boolean());

/** Saves `change` in the run's state and returns the reference to put in an action. */
export async function storeChange(run: Run, change: ChangeSet): Promise<ChangeRef> {
  await run.save(getChangeKey(change), change);
  return { base: change.base, tree: change.tree };
}

export async function loadChange(ref: ChangeRef, context: ActionContext): Promise<ChangeSet> {
  const change = await getRunState(context).get(getChangeKey(ref));
  if (!change) throw new UserError(messages.CHANGE_NOT_STORED);
  return { ...change, ...ref };
}

/** Whether the change edits a workflow file, or its base has other workflow files than the default branch. */
export async function needsWorkflowsForChange(ref: ChangeRef, context: ActionContext): Promise<boolean> {
  const entries = await listChangeEntries(getGitMirror(context), await loadChange(ref, context));
  const editsWorkflow = entries.some(({ path }) => path.startsWith(`${WORKFLOWS_DIRECTORY}/`));
  return editsWorkflow || hasDifferentWorkflows(context.client, ref.base);
}

/** Whether the commit `sha` has the tree `tree`, and `base` as its only parent. */
export async function isCommitOfChange(client: RepoClient, sha: string, { base, tree }: ChangeRef): Promise<boolean> {
  const params = { ...client.repoParams, commit_sha: sha };
  const { data } = await client.request("GET /repos/{owner}/{repo}/git/commits/{commit_sha}", params);
  return data.tree.sha === tree && data.parents.length === 1 && data.parents[0]?.sha === base;
}

/** Creates an unreferenced commit of the approved tree. GitHub signs it because the request sets no author. */
export async function createCommit(
  { change: ref, message: unsignedMessage, signOff }: SignedContent,
  context: ActionContext,
): Promise<string> {
  const { client } = context;
  const message = signOff ? await appendSignOff(unsignedMessage, context) : unsignedMessage;
  const tree = await createTree(ref, context);
  if (tree !== ref.tree) throw new UserError(messages.formatTreeMismatch(tree, ref.tree));
  const params = { ...client.repoParams, message, tree, parents: [ref.base] };
  return (await client.request("POST /repos/{owner}/{repo}/git/commits", params)).data.sha;
}

/** Builds the tree in one or more requests and returns its SHA. After a rate limit it resumes from the last request. */
async function createTree(ref: ChangeRef, context: ActionContext): Promise<string> {
  const { client } = context;
  const mirror = getGitMirror(context);
  const state = getRunState(context);
  const progressKey = getTreeProgressKey(ref);
  // Deletions come first, because a file can replace a directory, and a directory a file.
  const entries = (await listChangeEntries(mirror, await loadChange(ref, context))).toSorted(
    (left, right) => Number(!!left.sha) - Number(!!right.sha),
  );
  let { sha, entryCount } = (await state.get(progressKey)) ?? {
    sha: await mirror.resolveTree(ref.base),
    entryCount: 0,
  };
  while (entryCount < entries.length) {
    const tree = await buildRequestEntries(entries.slice(entryCount, entryCount + MAX_ENTRIES_PER_REQUEST), context);
    const params = { ...client.repoParams, base_tree: sha, tree };
    sha = (await client.request("POST /repos/{owner}/{repo}/git/trees", params)).data.sha;
    entryCount += tree.length;
    if (entryCount < entries.length) await state.set(progressKey, { sha, entryCount });
  }
  return sha;
}

/** Converts the leading `entries` that fit one create-tree request, and uploads the blobs that cannot be inlined. */
async function buildRequestEntries(entries: TreeEntry[], context: ActionContext) {
  const mirror = getGitMirror(context);
  const requestEntries = [];
  let inlinedBytes = 0;
  for (const { path, mode, type, sha } of entries) {
    const entry = { path, mode: fileModeSchema.parse(mode), type };
    const bytes = type === "blob" && sha ? await mirror.readBlob(sha) : undefined;
    if (bytes?.length && bytes.length <= MAX_INLINE_BYTES_PER_REQUEST && isUtf8(bytes) && !bytes.includes(0)) {
      inlinedBytes += bytes.length;
      if (inlinedBytes > MAX_INLINE_BYTES_PER_REQUEST) break;
      requestEntries.push({ ...entry, content: bytes.toString() });
    } else {
      if (bytes && sha) await uploadBlobOnce(sha, bytes, context);
      requestEntries.push({ ...entry, sha });
    }
  }
  return requestEntries;
}

/** Records each upload, because a change with many binary files exceeds the rate limit and takes several attempts. */
async function uploadBlobOnce(sha: string, bytes: Buffer, context: ActionContext): Promise<void> {
  const { client } = context;
  const state = getRunState(context);
  const uploadedKey = getBlobUploadedKey(sha);
  if (await state.get(uploadedKey)) return;
  const params = { ...client.repoParams, content: bytes.toString("base64"), encoding: "base64" };
  await client.request("POST /repos/{owner}/{repo}/git/blobs", params);
  await state.set(uploadedKey, true);
}

/** Adds the approver's `Signed-off-by` trailer, with the address that GitHub attributes to their account. */
async function appendSignOff(message: string, { client, approver }: ActionContext): Promise<string> {
  const { data: user } = await client.request("GET /users/{username}", { username: approver });
  const name = user.name?.replace(/[<>\s]+/g, " ").trim() || user.login;
  const email = `${user.id}+${user.login}@users.noreply.${new URL(client.url).hostname}`;
  // Git reads trailers only from the last paragraph.
  const separator = /\nCo-authored-by: .*$/i.test(message) ? "\n" : "\n\n";
  return `${message}${separator}Signed-off-by: ${name} <${email}>`;
}
