// Selects the open issues that a merged change may have fixed. No model is called.
import { z } from "zod";
import type { BacklogItem } from "../../../backlog/item.ts";
import { MIN_DISPLAY_SCORE } from "../../../backlog/search/ranker.ts";
import type { BacklogService } from "../../../backlog/sync/backlog-service.ts";
import type { CodingContext } from "../../../coding/context.ts";
import { readDetailedItems } from "../../../github/items.ts";
import { hasHoldLabel } from "../../../github/labels.ts";
import { hasLabel } from "../../sweep/pipeline/sweep.ts";
import { findItemReferences } from "../../triage/cluster/item.ts";

const MAX_COMMITS = 50_000;
/** Each comparison is one search, so only this many of the latest changes are compared with the issues. */
const MAX_COMPARED_CHANGES = 5_000;
const MAX_MATCHES_PER_CHANGE = 5;
const MAX_QUERY_LENGTH = 2_000;
const MAX_CHANGES_PER_ISSUE = 5;
/** A mention ranks above any resemblance, whose score is at most 1. */
const MENTION_SCORE = 2;

export const relatedChangeSchema = z.object({
  title: z.string(),
  commit: z.string().optional(),
  pullNumber: z.number().optional(),
});
export type RelatedChange = z.infer<typeof relatedChangeSchema>;

export const candidateSchema = z.object({ number: z.number(), changes: z.array(relatedChangeSchema) });
export type FixCandidate = z.infer<typeof candidateSchema>;

/** A commit on the default branch, or a closed pull request. */
interface Change extends RelatedChange {
  text: string;
  closedAt: number;
  mentions: number[];
}

interface Link {
  number: number;
  change: Change;
  score: number;
}

const MERGE_COMMIT_QUERY = {
  pullFields: "mergeCommit { oid }",
  schema: z.object({ mergeCommit: z.object({ oid: z.string() }).nullish() }),
};

/** Lists the changes newest first. */
async function listChanges({ run, mirror, base }: CodingContext, closedPulls: BacklogItem[]): Promise<Change[]> {
  const { repoName } = run.record;
  await mirror.fetchCommit(base.commit);
  const commits = (await mirror.listCommits(base.commit, { limit: MAX_COMMITS })).map(({ sha, message, date }) => ({
    title: message.split("\n", 1)[0] ?? "",
    commit: sha,
    text: message,
    closedAt: Date.parse(date),
    mentions: findItemReferences(message, repoName),
  }));
  const pulls = closedPulls.map(({ number, title, body, closedAt, closes = [] }) => ({
    title,
    pullNumber: number,
    text: `${title}\n${body}`,
    closedAt: Date.parse(closedAt ?? ""),
    mentions: [...closes, ...findItemReferences(`${title}\n${body}`, repoName)],
  }));
  return [...commits, ...pulls].sort((a, b) => b.closedAt - a.closedAt);
}

async function findLinks({ run }: CodingContext, backlogs: BacklogService, issues: BacklogItem[], changes: Change[]) {
  const filingTimes = new Map(issues.map(({ number, createdAt }) => [number, Date.parse(createdAt)]));
  const links: Link[] = changes.flatMap((change) =>
    change.mentions.flatMap((number) => (filingTimes.has(number) ? [{ number, change, score: MENTION_SCORE }] : [])),
  );
  const firstFilingTime = Date.parse(issues[0]?.createdAt ?? "");
  for (const change of changes.filter(({ closedAt }) => closedAt >= firstFilingTime).slice(0, MAX_COMPARED_CHANGES)) {
    run.signal.throwIfAborted();
    const matches = await backlogs.searchItems(
      run.client,
      change.text.slice(0, MAX_QUERY_LENGTH),
      MAX_MATCHES_PER_CHANGE,
    );
    for (const { number, score } of matches) {
      const isFiledEarlier = (filingTimes.get(number) ?? Number.POSITIVE_INFINITY) <= change.closedAt;
      if (isFiledEarlier && score >= MIN_DISPLAY_SCORE) links.push({ number, change, score });
    }
  }
  return links.sort((a, b) => b.score - a.score);
}

/** Returns the open issues that a merged change mentions, then those that resemble a change merged after their filing. */
export async function findFixCandidates(
  context: CodingContext,
  backlogs: BacklogService,
  label: string | undefined,
): Promise<FixCandidate[]> {
  const { client } = context.run;
  const items = await backlogs.listItems(client, (item) =>
    item.kind === "pr"
      ? item.state === "closed"
      : item.state === "open" && !hasHoldLabel(item.labels) && hasLabel(item, label),
  );
  const { issue: issues = [], pr: closedPulls = [] } = Object.groupBy(items, ({ kind }) => kind);
  const links = await findLinks(context, backlogs, issues, await listChanges(context, closedPulls));

  // The backlog mirror does not record whether a closed pull request was merged.
  const pulls = await readDetailedItems(
    client,
    links.flatMap(({ change }) => change.pullNumber ?? []),
    MERGE_COMMIT_QUERY,
  );
  const mergedLinks = links.filter(
    ({ change: { pullNumber } }) => !pullNumber || pulls.get(pullNumber)?.state === "MERGED",
  );
  return [...Map.groupBy(mergedLinks, ({ number }) => number)].map(([number, issueLinks]) => ({
    number,
    changes: [...new Set(issueLinks.map(({ change }) => change))]
      .slice(0, MAX_CHANGES_PER_ISSUE)
      .map(({ title, pullNumber, commit }) => ({
        title,
        pullNumber,
        commit: pullNumber ? pulls.get(pullNumber)?.details.mergeCommit?.oid : commit,
      })),
  }));
}
