import { toModelText } from "../../../agent/prompts.ts";
import { parseDuplicateMark } from "../../../backlog/duplicate-marks.ts";
import type { RepoClient } from "../../../github/client.ts";
import { createItemSnapshot, type Item, isBot } from "../../../github/items.ts";
import { isSameLogin } from "../../../github/repo.ts";
import { isSecuritySensitive } from "../../../github/security.ts";
import { redactSecrets } from "../../../lib/secrets.ts";
import { flatMapYielding } from "../../../lib/yielding.ts";
import { findLeadingCommand } from "../../../markdown/find-command.ts";
import type { ClusterItem, ItemComment, PullRequestFacts } from "./cluster.ts";
import type { ItemDetails, LinkedItem, PullRequestDetails } from "./details.ts";

export const MAX_LENGTHS = { body: 12_000, comment: 3_000 };
const REFERENCE_PATTERN = /(?:(?<![\w/&])#|(?<![\w.-])([\w.-]+\/[\w.-]+)(?:#|\/issues\/|\/pull\/))([1-9]\d{0,8})\b/g;
const FAILED_CHECK_STATES = ["FAILURE", "ERROR", "TIMED_OUT", "STARTUP_FAILURE"];

/** Returns the items of `repoName` that `text` references as `#12`, `owner/name#12` or a URL. */
export const findItemReferences = (text: string, repoName: string): number[] =>
  [...text.matchAll(REFERENCE_PATTERN)].flatMap(([, referencedRepo = repoName, number]) =>
    isSameLogin(referencedRepo, repoName) ? [Number(number)] : [],
  );

export async function toClusterItem(
  item: Item,
  details: ItemDetails,
  { repo, login }: Pick<RepoClient, "repo" | "login">,
): Promise<ClusterItem> {
  const { number, author, createdAt, state, stateReason, locked, labels, assignees } = item;
  const listLocalNumbers = (links: (LinkedItem | null | undefined)[]) =>
    links.flatMap((link) => (link?.repository.databaseId === repo.id ? [link.number] : []));
  const isIssue = details.__typename === "Issue";
  const pull = isIssue
    ? undefined
    : { ...extractPullRequestFacts(details), closes: listLocalNumbers(details.closingIssuesReferences) };
  const duplicateOf = isIssue && state === "CLOSED" ? listLocalNumbers([details.duplicateOf]) : [];
  const body = toModelText(item.body, MAX_LENGTHS.body);
  const allComments = [...item.comments, ...(isIssue ? [] : details.reviews.map(convertReviewToComment))];
  const comments = await selectUserComments(allComments, repo.fullName);
  const closer = isIssue && state === "CLOSED" ? details.closeEvents[0]?.closer : undefined;
  const fixCommit = closer?.oid ?? closer?.mergeCommit?.oid;
  const closedBy = state === "OPEN" ? undefined : item.stateChangedBy;
  // Claw's own reports mention many unrelated items in one thread. Its pull requests are real links.
  const mentions = details.mentions.filter(({ actor, willCloseTarget }) => actor !== login || willCloseTarget);
  const links = [
    ...duplicateOf,
    ...(pull?.closes ?? []),
    ...listLocalNumbers(mentions.map(({ source }) => source)).reverse(),
    ...[body, ...comments.map(({ body }) => body)].flatMap((text) => findItemReferences(text, repo.fullName)),
  ];
  return {
    ...{ number, author, createdAt, state, stateReason, locked, labels, assignees, body, comments, pull },
    title: redactSecrets(item.title),
    closedAt: details.closedAt,
    duplicateOf: duplicateOf[0],
    closedBy,
    isClosedByClaw: closedBy === login,
    fix: fixCommit ? { commit: fixCommit } : undefined,
    reactionCount: details.reactions.totalCount,
    links: [...new Set(links)].filter((link) => link !== number),
    commits: details.mentions.flatMap(({ commit }) => commit?.oid ?? []),
    looksSensitive: isSecuritySensitive({ ...item, comments: allComments }),
    pin: createItemSnapshot(item),
  };
}

function convertReviewToComment({
  author,
  state,
  body,
  createdAt,
}: PullRequestDetails["reviews"][number]): ItemComment {
  return { author, body: `Review: ${state}\n\n${body}`, createdAt };
}

export async function selectUserComments(allComments: ItemComment[], repoName: string): Promise<ItemComment[]> {
  const comments = await flatMapYielding(allComments, ({ author, body: markdown, createdAt }) => {
    if (isBot(author) || findLeadingCommand(markdown) !== undefined) return [];
    const body = toModelText(markdown, MAX_LENGTHS.comment);
    return [{ author, body, createdAt, duplicateMark: parseDuplicateMark(body, repoName) ?? undefined }];
  });
  return comments.sort((a, b) => Date.parse(a.createdAt) - Date.parse(b.createdAt));
}

function extractPullRequestFacts(details: PullRequestDetails): Omit<PullRequestFacts, "closes"> {
  const rollup = details.commits[0]?.commit.statusCheckRollup;
  return {
    isDraft: details.isDraft,
    base: details.baseRefName,
    targetsDefaultBranch: details.baseRefName === details.repository.defaultBranchRef?.name,
    hasConflicts: details.mergeable === "UNKNOWN" ? undefined : details.mergeable === "CONFLICTING",
    changedFiles: details.changedFiles,
    changedLines: details.additions + details.deletions,
    files: details.files.map(({ path }) => path),
    checks: getCheckStatus(rollup?.state),
    failingChecks: (rollup?.contexts ?? [])
      .filter(({ conclusion, state }) => FAILED_CHECK_STATES.includes(conclusion ?? state ?? ""))
      .flatMap(({ name, context }) => name ?? context ?? []),
    openFindings: details.reviewThreads.flatMap(({ isResolved, isOutdated, path, comments: [lastComment] }) =>
      lastComment && isBot(lastComment.author) && !isResolved && !isOutdated
        ? [{ author: lastComment.author, path, body: toModelText(lastComment.body, MAX_LENGTHS.comment) }]
        : [],
    ),
  };
}

function getCheckStatus(state: string | undefined): PullRequestFacts["checks"] {
  if (state === undefined) return "none";
  if (state === "SUCCESS") return "passing";
  return FAILED_CHECK_STATES.includes(state) ? "failing" : "pending";
}
