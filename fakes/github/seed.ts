import { createHash } from "node:crypto";
import { createCommentRecord } from "./model/comments.ts";
import { addToTimeline } from "./model/events.ts";
import { createItemRecord, markDuplicate } from "./model/items.ts";
import { findOrCreateLabel } from "./model/labels.ts";
import { createPullRequestRecord } from "./model/pull-requests.ts";
import { linkMentions } from "./model/references.ts";
import { formatTimestamp } from "./timestamp.ts";

export interface Seed {
  number?: number;
  title: string;
  body?: string | null;
  /** Defaults to "outsider". Null means a deleted account. */
  author?: string | null;
  state?: "open" | "closed";
  stateReason?: string | null;
  labels?: string[];
  assignees?: string[];
  locked?: boolean;
  createdAt?: string;
  updatedAt?: string;
  closedAt?: string | null;
  /** Closes the item as a duplicate of this item number. */
  duplicateOf?: number;
  comments?: { author?: string | null; body: string; createdAt?: string }[];
  /** Makes the item a pull request that has no commits. */
  pull?: { files?: (string | { path: string; patch: string })[]; merged?: boolean; draft?: boolean };
}

/** Inserts items in bulk, without webhooks, validation or write log entries. Returns their numbers. */
export function seedItems(repo, seeds: Seed[]): number[] {
  const items = seeds.map((entry) => seedItem(repo, entry));
  items.forEach((item, index) => {
    for (const text of [item, ...item.comments]) linkMentions(item, text, text.createdAt);
    if (item.state === "open") return;
    const { stateReason, closedAt: createdAt, closedBy } = item;
    item.duplicateOf = repo.items.get(seeds[index].duplicateOf) ?? null;
    addToTimeline(item, "ClosedEvent", closedBy, {
      stateReason,
      createdAt,
      closer: null,
      duplicateOf: item.duplicateOf,
    });
    if (item.duplicateOf) markDuplicate(item, item.duplicateOf, closedBy, createdAt);
  });
  return items.map(({ number }) => number);
}

function seedItem(
  repo,
  { number, title, body, author, labels = [], assignees = [], comments = [], pull, ...rest }: Seed,
) {
  if (repo.items.has(number)) throw new Error(`${repo.fullName} already has #${number}`);
  const { github } = repo;
  const getAccount = (login: string | null = "outsider") => login && github.getAccount(login);
  const createdAt = formatTimestamp(rest.createdAt ?? github.getTimeMs());
  const state = rest.state ?? (rest.closedAt || rest.duplicateOf || pull?.merged ? "closed" : "open");
  const closedAt = state === "closed" ? formatTimestamp(rest.closedAt ?? createdAt) : null;
  const fields = {
    number,
    title,
    body: body || null,
    author: getAccount(author),
    state,
    locked: rest.locked ?? false,
    createdAt,
    closedAt,
    closedBy: closedAt && getAccount("maintainer"),
    labels: labels.map((name) => findOrCreateLabel(repo, name)),
    assignees: assignees.map((login) => getAccount(login)),
  };
  const stateReason = rest.stateReason ?? (closedAt && (rest.duplicateOf ? "duplicate" : "completed"));
  const item = pull
    ? createPullRequestRecord(repo, { ...fields, ...buildPullRequestFields(repo, pull, closedAt) })
    : createItemRecord(repo, "Issue", { ...fields, stateReason });
  for (const comment of comments) {
    createCommentRecord(item, {
      author: getAccount(comment.author),
      body: comment.body,
      createdAt: formatTimestamp(comment.createdAt ?? createdAt),
    });
  }
  const activity = [createdAt, closedAt ?? "", ...item.comments.map((comment) => comment.createdAt)];
  item.updatedAt = formatTimestamp(rest.updatedAt ?? activity.sort().at(-1));
  return item;
}

function buildPullRequestFields(
  repo,
  { files = [], merged = false, draft = false }: Seed["pull"],
  closedAt: string | null,
) {
  const createFakeSha = (purpose: string) => createHash("sha1").update(`${purpose} ${repo.items.size}`).digest("hex");
  return {
    headRefName: `patch-${repo.items.size + 1}`,
    headRefOid: createFakeSha("head"),
    baseRefName: repo.defaultBranch,
    baseRefOid: repo.git.refs.get(`refs/heads/${repo.defaultBranch}`),
    isDraft: draft,
    maintainerCanModify: false,
    merged,
    mergedAt: merged ? closedAt : null,
    mergeSha: merged ? createFakeSha("merge") : null,
    seededFiles: files.map((file: any) => {
      return {
        filename: file.path ?? file,
        patch: file.patch,
        status: "modified",
        additions: 1,
        deletions: 1,
        changes: 2,
      };
    }),
  };
}
