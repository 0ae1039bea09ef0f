// Replays a sample of a backlog's history through the screen and the judge.
import type { BacklogItem } from "../../../backlog/item.ts";
import { type Candidate, findCandidates } from "../../../backlog/search/candidates.ts";
import { buildGroundTruth } from "../../../backlog/search/ground-truth.ts";
import { BacklogIndex } from "../../../backlog/search/index/backlog-index.ts";
import { isClosingVerdict } from "../../triage/judging/answer.ts";
import { CANDIDATE_COUNT, screenCandidates } from "../../triage/screening/screen.ts";
import { createSavedSource, type SavedBacklog, type SavedDetails } from "../../triage/source/saved-backlog.ts";
import type { TriageSource } from "../../triage/source/source.ts";
import { isBatchFailure, mapBatches } from "./batches.ts";
import { planComparisons } from "./comparisons.ts";
import type { SweepContext } from "./context.ts";
import { decideComparisons } from "./sweep.ts";

export interface ReplayedIssue {
  number: number;
  isKnownDuplicate: boolean;
  /** The item that the model judged this one to duplicate. */
  original: number | null;
  /** How far a known duplicate's group got. */
  isFound: { search: boolean; screen: boolean; judge: boolean };
}

/** Returns at most `count` evenly spaced elements of `values`. */
const sampleEvenly = <T>(values: T[], count: number): T[] =>
  values.filter(
    (_, index) => Math.floor(((index + 1) * count) / values.length) > Math.floor((index * count) / values.length),
  );

const reopenItem = (item: BacklogItem): BacklogItem => ({ ...item, state: "open", closedAt: null, duplicateOf: null });

/** Returns the backlog as it was when `issue` was filed. Labels have no date, so the issue's own are removed. */
function rewindBacklog({ items, details }: SavedBacklog, issue: BacklogItem): SavedBacklog {
  const isEarlier = (timestamp: string | null) => Date.parse(timestamp ?? "") < Date.parse(issue.createdAt);
  const earlierItems = items
    .slice(0, items.indexOf(issue))
    .map((item) => (isEarlier(item.closedAt) ? item : reopenItem(item)));
  const rewindDetails = ([number, saved]: [number, SavedDetails]): [number, SavedDetails] => [
    number,
    { ...saved, assignees: [], comments: saved.comments.filter(({ createdAt }) => isEarlier(createdAt)) },
  ];
  return {
    items: [...earlierItems, { ...reopenItem(issue), labels: [] }],
    details: new Map([...details].map(rewindDetails)),
    distinct: [],
  };
}

/** Replays up to `sampleSize` known duplicates and as many other issues, each against only what preceded it. */
export async function backtestModel(
  backlog: SavedBacklog,
  sampleSize: number,
  createContext: (source: TriageSource) => SweepContext,
  reportProgress: (fraction: number) => Promise<void>,
): Promise<ReplayedIssue[]> {
  const { findGroup, duplicates, queries } = buildGroundTruth(backlog.items);
  const issues = backlog.items.filter(({ kind }) => kind === "issue");
  const sample = new Set([
    ...sampleEvenly(
      issues.filter(({ number }) => queries.has(number)),
      sampleSize,
    ),
    ...sampleEvenly(
      issues.filter(({ number }) => !duplicates.has(number)),
      sampleSize,
    ),
  ]);

  const index = new BacklogIndex();
  const searches: { issue: BacklogItem; candidates: Candidate[] }[] = [];
  for (const item of backlog.items) {
    if (sample.has(item)) {
      index.upsert(reopenItem(item));
      searches.push({ issue: item, candidates: findCandidates(index, item.number, CANDIDATE_COUNT, []) });
    }
    index.upsert(item);
  }

  async function replayIssue({ issue, candidates }: (typeof searches)[number]): Promise<ReplayedIssue> {
    const { number } = issue;
    const earlierBacklog = rewindBacklog(backlog, issue);
    const context = createContext({
      ...createSavedSource(earlierBacklog, index),
      findCandidates: async () => [candidates],
    });
    const screened = await screenCandidates(context, number).catch((error: unknown) =>
      isBatchFailure(error) ? [] : Promise.reject(error),
    );
    const matches = screened
      .filter(({ isMatch }) => isMatch)
      .map(({ item, score }) => ({ number: item.number, score }));
    const { decisions } = await decideComparisons(
      context,
      planComparisons([{ number, matches }], earlierBacklog.items),
    );
    const judgment = decisions.find(({ item }) => item.number === number)?.judgment;
    const original = judgment && isClosingVerdict(judgment.verdict) ? judgment.target : null;
    const isInGroup = (other: { number: number }) => findGroup(other.number) === findGroup(number);
    const isFound = {
      search: candidates.some(isInGroup),
      screen: matches.some(isInGroup),
      judge: original !== null && isInGroup({ number: original }),
    };
    return { number, isKnownDuplicate: queries.has(number), original, isFound };
  }

  return mapBatches(searches, replayIssue, reportProgress);
}
