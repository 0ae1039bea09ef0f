// Builds the triager's task prompt.

import { formatItemRefs } from "../../../lib/format.ts";
import { type Cluster, type ClusterItem, listSubjects } from "../cluster/cluster.ts";
import type { JobSpec } from "../job-spec/schema.ts";
import type { Judgment } from "./answer.ts";
import { formatCondensedItem, formatItemList } from "./format-items.ts";

/** More verdicts than this would exceed the model's output limit. */
const MAX_BATCH_SIZE = 40;
export const ITEM_LENGTH_LIMITS = { min: 2_000, screened: 5_000, max: 16_000 };
const MAX_LISTED_RELEASES = 10;

const SECTION_HEADERS = {
  job: "## The maintainers' job file\n\nFollow this guidance. `canonical` lists the items that they expect to stay open, and only `candidates` can close. Items in `security_override_refs` are known not to be security-sensitive. Where a condition named in `require_human_for` applies to an item, its verdict is `needs_human`.",
  items: "## The items to judge",
  matches:
    "## Possible matches\n\nA quick first reading, or a maintainer's comment, paired these. Many such pairs are wrong, and items on different lines usually have nothing in common.",
  candidates: "## The matched items\n\nThey get no verdict now, but any of them can be a target.",
  releases: "## The latest releases",
  others:
    "## Other items, in brief\n\nThey get no verdict now, but any of them can be a target. `read_items` shows one in full.",
  distinct:
    "## Known to be distinct\n\nThese pairs have been marked as different. Never join a pair, directly or through a third item.",
  earlierVerdicts:
    "## Verdicts so far\n\nThe cluster is judged in batches, oldest first. Keep the canonical items chosen here.",
  revision:
    "## The verdicts that were sent back\n\nA maintainer has asked for a revision of these. Follow their instructions, and keep the verdicts that they do not affect.",
  assignment: "## Your task\n\nGive one verdict for each of these items:",
};

const LOW_SIGNAL_SECTION =
  "## Low-signal review\n\nThis job, unlike others, allows the verdict `low_signal`. It is for a pull request whose diff you have read and found empty, pure churn (reformatting or renaming that nobody asked for) or spam. A small, clumsy or undescribed change that fixes something real is not low-signal.";

/**
 * Limits in characters. Even at one token per character, as in Chinese, 30% of the context remains for tool results.
 */
const getPromptLengthLimits = (contextTokens: number) => ({
  judged: contextTokens * 0.45,
  others: contextTokens * 0.25,
});

/** Splits the open subjects, oldest first, into batches that are each judged in a separate conversation. */
export function splitIntoBatches(cluster: Cluster, contextTokens: number): ClusterItem[][] {
  const openSubjects = listSubjects(cluster).filter(({ state }) => state === "OPEN");
  const maxFittingCount = Math.floor(getPromptLengthLimits(contextTokens).judged / ITEM_LENGTH_LIMITS.min);
  const batchCount = Math.ceil(openSubjects.length / Math.max(2, Math.min(MAX_BATCH_SIZE, maxFittingCount)));
  const batchSize = Math.ceil(openSubjects.length / batchCount);
  return Array.from({ length: batchCount }, (_, index) =>
    openSubjects.slice(index * batchSize, (index + 1) * batchSize),
  );
}

const formatSection = (name: keyof typeof SECTION_HEADERS, content: string | false | undefined) =>
  content ? [`${SECTION_HEADERS[name]}\n\n${content}`] : [];

/** Formats the job spec's guidance. It is written by a maintainer, so it is not wrapped as untrusted text. */
export function formatJobSpecSections(job: JobSpec): string[] {
  const keys = {
    canonical: formatItemRefs(job.canonical),
    candidates: formatItemRefs(job.candidates),
    security_override_refs: formatItemRefs(job.security_override_refs),
    require_human_for: job.require_human_for.join(", "),
    canonical_hint: job.canonical_hint,
    commit_sha: job.commit_sha,
    notes: job.notes,
    maintainer_calibration: job.maintainer_calibration.map((instruction) => `\n- ${instruction}`).join(""),
  };
  const lines = Object.entries(keys).flatMap(([key, value]) => (value ? [`${key}: ${value}`] : []));
  return [
    ...formatSection("job", [lines.join("\n"), job.body].filter(Boolean).join("\n\n")),
    ...(job.triage_policy === "low_signal_prs" ? [LOW_SIGNAL_SECTION] : []),
  ];
}

export const formatAssignmentSection = (numbers: number[]): string[] =>
  formatSection("assignment", formatItemRefs(numbers));

interface TaskPromptOptions {
  cluster: Cluster;
  batch: ClusterItem[];
  job: JobSpec | undefined;
  /** The judgments from earlier batches of this round. */
  earlierJudgments: Judgment[];
  /** The judgments that a maintainer asked to revise. */
  previousJudgments: Judgment[];
  contextTokens: number;
}

export function buildTaskPrompt({
  cluster,
  batch,
  job,
  earlierJudgments,
  previousJudgments,
  contextTokens,
}: TaskPromptOptions): string {
  const limits = getPromptLengthLimits(contextTokens);
  const numbers = batch.map(({ number }) => number);
  const matches = (cluster.matches ?? []).filter(
    ({ number, candidates }) => numbers.includes(number) && candidates.length > 0,
  );
  const { candidates = [], others = [] } = Object.groupBy(
    cluster.items.filter(({ number }) => !numbers.includes(number)),
    ({ number }) => (matches.some((match) => match.candidates.includes(number)) ? "candidates" : "others"),
  );
  const maxItemLength = Math.min(
    matches.length > 0 ? ITEM_LENGTH_LIMITS.screened : ITEM_LENGTH_LIMITS.max,
    Math.floor(limits.judged / (batch.length + candidates.length)),
  );
  const formatItems = (items: ClusterItem[]) =>
    items.map((item) => formatCondensedItem(item, cluster, maxItemLength)).join("\n\n");
  const matchLines = matches.map((match) => `#${match.number}: ${formatItemRefs(match.candidates)}`);
  const releaseLines = (cluster.releases ?? [])
    .slice(0, MAX_LISTED_RELEASES)
    .map(({ name, date }) => `${name}, ${date.slice(0, 10)}`);
  const distinct = cluster.distinct.filter((pair) => pair.some((number) => numbers.includes(number)));
  const formatVerdicts = (judgments: Judgment[]) =>
    judgments.map(({ number, verdict, target }) => `#${number}: ${verdict}${target ? ` (#${target})` : ""}`).join("\n");
  return [
    ...(job ? formatJobSpecSections(job) : []),
    ...formatSection("items", formatItems(batch)),
    ...formatSection("candidates", formatItems(candidates)),
    ...formatSection("matches", matchLines.join("\n")),
    ...formatSection("releases", releaseLines.join("\n")),
    ...formatSection("others", others.length > 0 && formatItemList(others, cluster, limits.others)),
    ...formatSection("distinct", distinct.map(formatItemRefs).join("\n")),
    ...formatSection("earlierVerdicts", formatVerdicts(earlierJudgments)),
    ...formatSection("revision", formatVerdicts(previousJudgments.filter(({ number }) => numbers.includes(number)))),
    ...formatAssignmentSection(numbers),
  ].join("\n\n");
}
