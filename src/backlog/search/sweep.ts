import type { DistinctPair } from "../item.ts";
import { type Cluster, ClusterBuilder, type PairScorer } from "./clustering.ts";
import type { BacklogIndex } from "./index/backlog-index.ts";
import { CandidateFinder } from "./index/candidate-finder.ts";
import type { IndexEntry } from "./index/entry.ts";
import type { SearchLimits } from "./index/postings.ts";
import { compareByScoreDescending, computeRecency } from "./ranker.ts";
import { collectEvidence, computeDuplicateProbability, type Evidence, scoreInIsolation } from "./scoring/evidence.ts";
import { compareEntriesByAge, isCreatedBefore } from "./scoring/history.ts";
import { PAIR_MODEL } from "./scoring/model.ts";

interface SweepOptions {
  includeClosed?: boolean;
  /** Ignore `MIN_CLUSTER_PROBABILITY` and continue until this fraction of the items is clustered. */
  fraction?: number;
  distinct?: readonly DistinctPair[];
}

interface Link {
  later: number;
  earlier: number;
  score: number;
}

/** The minimum duplicate probability at which two items are clustered. */
const MIN_CLUSTER_PROBABILITY = 0.1;
/** With `fraction`: the minimum ratio of a new member's score against the canonical item to the link's score. */
const MIN_LINK_RATIO = 0.12;
const MIN_DISTINCTIVE_TITLE_WORDS = 4;
const MAX_LINKS_PER_ITEM = 5;
const SWEEP_LIMITS: SearchLimits = { maxCandidates: 8, maxPostings: 4000 };

/** Clusters a backlog. Yields the fraction completed. */
export function* clusterBacklog(index: BacklogIndex, options: SweepOptions = {}): Generator<number, Cluster[]> {
  const { includeClosed, fraction, distinct = [] } = options;
  const entries = index.listEntries().filter(({ item }) => includeClosed || item.state === "open");
  const links = yield* findLinks(index, entries);

  const builder = new ClusterBuilder(createPairScorer(index), distinct);
  for (const { later, earlier, score } of links.sort(compareByScoreDescending)) {
    const isDone = fraction === undefined ? score < MIN_CLUSTER_PROBABILITY : builder.size >= fraction * entries.length;
    if (isDone) break;
    const minProbability =
      fraction === undefined ? MIN_CLUSTER_PROBABILITY : Math.min(MIN_CLUSTER_PROBABILITY, MIN_LINK_RATIO * score);
    builder.linkItems(later, earlier, minProbability);
  }
  return builder.listClusters();
}

/**
 * Finds each entry's top links to earlier entries of the same kind. The entries are reindexed oldest first in one
 * finder per kind, so no postings are read for closed, later or other-kind items.
 */
function* findLinks(index: BacklogIndex, entries: IndexEntry[]): Generator<number, Link[]> {
  const finders = { issue: new CandidateFinder(index.vocabulary), pr: new CandidateFinder(index.vocabulary) };
  const links: Link[] = [];
  for (const [position, query] of entries.toSorted(compareEntriesByAge).entries()) {
    const finder = finders[query.item.kind];
    const candidates = finder.findCandidates(query, SWEEP_LIMITS, (entry) => computeRecency(query, entry));
    finder.add(query);
    const entryLinks = collectEvidence(index, query, candidates).map((evidence) => ({
      later: query.item.number,
      earlier: evidence.candidate.item.number,
      score: computePairProbability(query, evidence),
    }));
    links.push(...entryLinks.sort(compareByScoreDescending).slice(0, MAX_LINKS_PER_ITEM));
    yield position / entries.length;
  }
  return links;
}

/** Issues with equal titles are clustered regardless of their bodies, unless the title is short ("Bug report"). */
function hasSameTitle({ item }: IndexEntry, other: IndexEntry): boolean {
  return (
    item.kind === "issue" &&
    item.title === other.item.title &&
    item.title.split(/\s+/).length >= MIN_DISTINCTIVE_TITLE_WORDS
  );
}

function computePairProbability(query: IndexEntry, evidence: Evidence): number {
  const probability = computeDuplicateProbability(query, evidence, scoreInIsolation(evidence, PAIR_MODEL), PAIR_MODEL);
  return hasSameTitle(query, evidence.candidate) ? Math.max(probability, MIN_CLUSTER_PROBABILITY) : probability;
}

function createPairScorer(index: BacklogIndex): PairScorer {
  return {
    isOlder: (a, b) => isCreatedBefore(index.get(a), index.get(b)),
    computeProbability(later, earlier) {
      const [evidence] = collectEvidence(index, index.get(later), [index.get(earlier)]);
      return evidence ? computePairProbability(index.get(later), evidence) : 0;
    },
  };
}
