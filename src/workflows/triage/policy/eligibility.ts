// Whether an item may be closed, and whether it may be the canonical item for others.
import { hasHoldLabel } from "../../../github/labels.ts";
import type { SafeMarkdown } from "../../../lib/safe-markdown.ts";
import { ACTIVE_DISCUSSION_MS, type Cluster, type ClusterItem } from "../cluster/cluster.ts";
import { findRegressedRelease, getResolution, isMaintainer } from "../cluster/resolution.ts";
import type { Restrictions } from "../job-spec/restrictions.ts";
import * as messages from "./messages.ts";

const BROAD_CHANGE_THRESHOLDS = { files: 25, lines: 1_000 };

/**
 * Returns the reason why an item stays open regardless of its verdict, if there is one. A maintainer's comment that
 * calls it a duplicate of one of `groupNumbers` supports the close, so it does not count as a discussion.
 */
export function getProtectionReason(
  { number, author, labels, locked, assignees, comments }: ClusterItem,
  cluster: Cluster,
  { closableItems, closableMaintainerItems }: Pick<Restrictions, "closableItems" | "closableMaintainerItems">,
  groupNumbers: number[] = [],
): SafeMarkdown | undefined {
  if (!closableItems.includes(number)) return messages.NOT_A_CANDIDATE;
  if (hasHoldLabel(labels)) return messages.ON_HOLD;
  if (locked) return messages.LOCKED;
  if (assignees.length > 0) return messages.formatAssigned(assignees);
  if (isMaintainer(cluster, author) && !closableMaintainerItems.includes(number)) return messages.OPENED_BY_MAINTAINER;
  const isDiscussed = comments.some(
    (comment) =>
      isMaintainer(cluster, comment.author) &&
      cluster.readAt - Date.parse(comment.createdAt) < ACTIVE_DISCUSSION_MS &&
      !groupNumbers.includes(comment.duplicateMark ?? 0),
  );
  return isDiscussed ? messages.RECENTLY_DISCUSSED : undefined;
}

/** Returns the reason why `item` may not be closed in favour of `canonical`, if there is one. */
export function getIneligibilityReason(
  item: ClusterItem,
  canonical: ClusterItem,
  cluster: Cluster,
): SafeMarkdown | undefined {
  if (canonical.state !== "MERGED" && canonical.locked) return messages.formatCanonicalLocked(canonical.number);
  if (canonical.state !== "CLOSED") return undefined;
  if (!getResolution(canonical, cluster)) return messages.formatCanonicalClosed(canonical);
  const release = findRegressedRelease(item, canonical, cluster);
  return release && messages.formatRegression(release.name, canonical.number);
}

/** Returns the first question that a maintainer must answer before an open pull request can be canonical. */
export function getMaintainerQuestion({ number, state, pull }: ClusterItem): SafeMarkdown | undefined {
  if (!pull || state !== "OPEN") return undefined;
  if (pull.checks === "failing") return messages.formatFailingChecksQuestion(number, pull);
  if (pull.hasConflicts) return messages.formatConflictQuestion(number, pull);
  const [finding] = pull.openFindings;
  if (finding) return messages.formatFindingQuestion(number, finding);
  const isBroad =
    pull.changedFiles > BROAD_CHANGE_THRESHOLDS.files || pull.changedLines > BROAD_CHANGE_THRESHOLDS.lines;
  return isBroad ? messages.formatBroadChangeQuestion(number, pull) : undefined;
}
