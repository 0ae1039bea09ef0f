// Formats items for the model's prompt.
import { wrapUntrustedText } from "../../../agent/prompts.ts";
import { formatCount, formatItemRefs } from "../../../lib/format.ts";
import { truncateMiddle } from "../../../markdown/truncate.ts";
import { type Cluster, type ClusterItem, getKindName, type PullRequestFacts } from "../cluster/cluster.ts";
import { getResolution, isMaintainer } from "../cluster/resolution.ts";
import { condenseLogs } from "./condense.ts";

const MAX_LISTED_FILES = 30;
const MIN_COMMENT_LENGTH = 300;

type MaintainerFacts = Pick<Cluster, "maintainers">;

function formatState(item: ClusterItem, cluster: MaintainerFacts): string {
  if (item.state !== "CLOSED" || item.pull) return item.state.toLowerCase();
  if (item.duplicateOf) return `closed as duplicate of #${item.duplicateOf}`;
  const resolution = getResolution(item, cluster);
  if (!resolution) return "closed unresolved";
  return `closed as ${resolution.type}${resolution.release ? ` in ${resolution.release}` : ""}`;
}

function formatHeadline(item: ClusterItem, cluster: MaintainerFacts): string {
  const state = formatState(item, cluster);
  const closeTime = item.state !== "OPEN" && item.closedAt ? ` at ${item.closedAt}` : "";
  return `#${item.number} (${getKindName(item)}, ${state}${closeTime}, opened ${item.createdAt}) ${item.title}`;
}

const formatField = (name: string, values: string[]) => (values.length > 0 ? [`${name}: ${values.join(", ")}`] : []);

function formatPullRequestFields(pull: PullRequestFacts): string[] {
  const size = `${formatCount(pull.changedFiles, "file")}, ${formatCount(pull.changedLines, "line")}`;
  const flags = [...(pull.isDraft ? ["draft"] : []), ...(pull.hasConflicts ? ["has conflicts"] : [])];
  return [
    ...formatField("Change", [size, `into ${pull.base}`, `checks: ${pull.checks}`, ...flags]),
    ...formatField("Failing checks", pull.failingChecks),
    ...formatField("Files", pull.files.slice(0, MAX_LISTED_FILES)),
    ...formatField("Says that it fixes", pull.closes.length > 0 ? [formatItemRefs(pull.closes)] : []),
    ...pull.openFindings.map(
      ({ author, path, body }) => `Unanswered finding by ${author} in ${path}: ${truncateMiddle(body, 300)}`,
    ),
  ];
}

/** Formats `item` in about `maxLength` characters. The newest comments share what the header and body leave. */
export function formatItem(item: ClusterItem, cluster: MaintainerFacts, maxLength: number): string {
  const formatLogin = (login: string) => (isMaintainer(cluster, login) ? `${login} (maintainer)` : login);
  const facts = [
    `Author: ${formatLogin(item.author)}`,
    ...formatField("Labels", item.labels),
    ...formatField("Reactions", item.reactionCount ? [String(item.reactionCount)] : []),
    ...formatField("Assignees", item.assignees),
    ...formatField("Linked with", item.links.length > 0 ? [formatItemRefs(item.links.slice(0, 20))] : []),
    ...formatField("Named in commits", item.commits),
    ...(item.pull ? formatPullRequestFields(item.pull) : []),
  ];
  const header = `${formatHeadline(item, cluster)}\n${truncateMiddle(facts.join("\n"), Math.floor(maxLength / 3))}`;
  const body = truncateMiddle(item.body, Math.floor(maxLength * (item.comments.length > 0 ? 0.45 : 0.65)));
  const remainingLength = Math.max(MIN_COMMENT_LENGTH, maxLength - header.length - body.length);
  const newestComments = item.comments.slice(-Math.floor(remainingLength / MIN_COMMENT_LENGTH));
  const comments = newestComments.map(
    ({ author, body, createdAt }) =>
      `${formatLogin(author)}, ${createdAt.slice(0, 10)}:\n${truncateMiddle(body, Math.floor(remainingLength / newestComments.length))}`,
  );
  const omittedCount = item.comments.length - newestComments.length;
  const omissionNote = omittedCount > 0 ? [`[${formatCount(omittedCount, "earlier comment")} not shown]`] : [];
  return wrapUntrustedText(`#${item.number}`, [header, body, ...omissionNote, ...comments].join("\n\n"));
}

/** Like `formatItem`, with stack traces and logs condensed. */
export function formatCondensedItem(item: ClusterItem, cluster: MaintainerFacts, maxLength: number): string {
  const comments = item.comments.map((comment) => ({ ...comment, body: condenseLogs(comment.body) }));
  return formatItem({ ...item, body: condenseLogs(item.body), comments }, cluster, maxLength);
}

/** Formats `items` in about `maxLength` characters in total, each as a headline and an excerpt of its body. */
export function formatItemList(items: ClusterItem[], cluster: MaintainerFacts, maxLength: number): string {
  const lines = items.map((item) => {
    const headline = formatHeadline(item, cluster);
    const excerptLength = Math.min(1_000, Math.floor(maxLength / items.length) - headline.length);
    const excerpt =
      excerptLength >= 40 ? truncateMiddle(condenseLogs(item.body), excerptLength).replace(/\s+/g, " ") : "";
    return excerpt ? `${headline}\n    ${excerpt}` : headline;
  });
  return wrapUntrustedText("items", lines.join("\n"));
}
