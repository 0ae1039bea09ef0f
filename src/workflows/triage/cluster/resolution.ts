// What a closed item's history, and maintainers' comments, say about it.
import type { Resolution } from "../../../approvals/actions/schemas.ts";
import { isBot } from "../../../github/items.ts";
import { isSameLogin } from "../../../github/repo.ts";
import type { Cluster, ClusterItem, Release } from "./cluster.ts";

const STALE_LABEL_PATTERN = /\b(?:stale|rotten|inactive)\b/i;
// GitHub reports every issue that was closed before it had close reasons as completed, so labels also count.
const DECLINED_LABEL_PATTERN = /\b(?:won['’]?t.?(?:fix|do)|not.planned|by.design|as.intended|declined|invalid)$/i;
const DUPLICATE_LABEL_PATTERN = /^(?:[^:/]*[:/] ?)?duplicate$/i;
export const VERSION_PATTERN = /\d+(?:\.\d+)+/g;

export const isMaintainer = ({ maintainers }: Pick<Cluster, "maintainers">, login: string): boolean =>
  maintainers.some((maintainer) => isSameLogin(maintainer, login));

/** Returns how a closed issue was resolved, or undefined unless a commit fixed it or a maintainer decided on it. */
export function getResolution(item: ClusterItem, cluster: Pick<Cluster, "maintainers">): Resolution | undefined {
  const { state, stateReason, closedBy, fix, author, labels } = item;
  if (state !== "CLOSED" || item.pull || item.locked || !closedBy) return undefined;
  if (item.duplicateOf || stateReason === "DUPLICATE") return undefined;
  if (fix) return { type: "fixed", release: fix.release };
  const hasLabelMatching = (pattern: RegExp) => labels.some((label) => pattern.test(label));
  if (hasLabelMatching(DUPLICATE_LABEL_PATTERN)) return undefined;
  const type = stateReason === "NOT_PLANNED" || hasLabelMatching(DECLINED_LABEL_PATTERN) ? "declined" : "fixed";
  // Claw also closes superseded items as not planned.
  if (item.isClosedByClaw) return type === "fixed" ? { type } : undefined;
  // A stale bot may use a personal account, in which case only its label identifies it.
  if (isBot(closedBy) || hasLabelMatching(STALE_LABEL_PATTERN)) return undefined;
  // Anyone but the author needed a role to close the issue, even if they have since left the project.
  return closedBy !== author || isMaintainer(cluster, closedBy) ? { type } : undefined;
}

/** Returns a release that `report` names and that was published with or after the fix of `original`. */
export function findRegressedRelease(
  report: ClusterItem,
  original: ClusterItem,
  cluster: Cluster,
): Release | undefined {
  const { releases = [] } = cluster;
  if (getResolution(original, cluster)?.type !== "fixed" || !original.closedAt) return undefined;
  const fixedAt = releases.find(({ name }) => name === original.fix?.release)?.date ?? original.closedAt;
  const texts = [report.title, report.body, ...report.comments.map(({ body }) => body)];
  const versions = new Set(texts.join("\n").match(VERSION_PATTERN));
  return releases.find(
    ({ name, date }) => Date.parse(date) >= Date.parse(fixedAt) && versions.has(name.match(VERSION_PATTERN)?.[0] ?? ""),
  );
}

/** Returns the items that a maintainer's comment on `item` names as its original, as in "dup of #12". */
export const listMarkedOriginals = (item: ClusterItem, cluster: Pick<Cluster, "maintainers">): number[] =>
  item.comments
    .flatMap(({ author, duplicateMark }) => (isMaintainer(cluster, author) && duplicateMark) || [])
    .filter((number) => number !== item.number);
