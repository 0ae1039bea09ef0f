// The second stage of a sweep: judges each matched item in full, unless a stored judgment still applies.
import { z } from "zod";
import { loadPrompt } from "../../../agent/prompts.ts";
import { areDistinct, type Cluster, type ClusterItem, findItem } from "../../triage/cluster/cluster.ts";
import { getResolution } from "../../triage/cluster/resolution.ts";
import { createDefaultJudgment, isClosingVerdict, type Judgment } from "../../triage/judging/answer.ts";
import { type Checkpoints, judgeCluster, TRIAGER_ROLE } from "../../triage/judging/judge.ts";
import { createTransientHost } from "../../triage/transient-host.ts";
import { isBatchFailure, mapBatches, splitIntoChunks } from "./batches.ts";
import type { Comparison } from "./comparisons.ts";
import type { SweepContext } from "./context.ts";
import { hashContent, judgedRecordSchema, type VerdictRecords } from "./verdict-store.ts";

export const SUBJECTS_PER_JUDGMENT = 8;

const batchResultSchema = z.object({
  records: z.array(judgedRecordSchema),
  /** The items that the model has flagged as security-sensitive, in this sweep or an earlier one. */
  flaggedNumbers: z.array(z.number()),
  /** The items on which the model gave no valid answer. */
  failedNumbers: z.array(z.number()),
});

export type JudgingResult = z.infer<typeof batchResultSchema>;
type JudgedRecord = VerdictRecords["judged"];
export type ItemHasher = (item: ClusterItem) => string;
type Match = Pick<Comparison, "number" | "candidates">;

/** The hash covers what a judgment depends on: the model, its instructions, and the item's text and state. */
export async function createItemHasher({ models, host }: SweepContext): Promise<ItemHasher> {
  const version = hashContent(models.resolveModel(TRIAGER_ROLE), loadPrompt(TRIAGER_ROLE), await host.readSteering());
  return ({ pin, comments, state, stateReason }) => hashContent(version, pin.content, comments, state, stateReason);
}

/** The verdict store is the checkpoint of a sweep, so a conversation's own progress is not persisted. */
const createTransientCheckpoints = ({ host }: SweepContext): Checkpoints => ({
  step: (_key, _schema, operation) => operation(),
  load: async () => undefined,
  save: async () => {},
  saveArtifact: async () => {},
  createAgentHost: () => createTransientHost(host),
});

/** Returns `candidate` and the chain of items that it was closed as a duplicate of, if `subject` can close in its favour. */
function listEligibleChain(cluster: Cluster, subject: number, candidate: number): number[] {
  const chain: ClusterItem[] = [];
  for (
    let item = findItem(cluster, candidate);
    item && !chain.includes(item);
    item = findItem(cluster, item.duplicateOf)
  ) {
    chain.push(item);
  }
  const root = chain.at(-1);
  const isEligible = root && (root.state !== "CLOSED" || getResolution(root, cluster));
  const isExcluded = chain.some(({ number }) => number === subject || areDistinct(cluster, subject, number));
  return isEligible && !isExcluded ? chain.map(({ number }) => number) : [];
}

/** Whether `record` was based on the current content of `numbers` and of the items that its judgments name. */
export function isRecordCurrent(
  record: JudgedRecord,
  numbers: number[],
  items: ClusterItem[],
  hashItem: ItemHasher,
): boolean {
  return [...numbers, ...listJudgedNumbers(record.judgments)].every((number) => {
    const item = findItem({ items }, number);
    return item && record.hashes[number] === hashItem(item);
  });
}

export const listJudgedNumbers = (judgments: Judgment[]): number[] =>
  judgments.flatMap(({ number, verdict, target }) =>
    target && isClosingVerdict(verdict) ? [number, target] : [number],
  );

async function judgeMatches(
  context: SweepContext,
  cluster: Cluster,
  matches: Match[],
  hashItem: ItemHasher,
): Promise<JudgingResult> {
  const subjects = matches.map(({ number }) => number);
  const numbers = matches.flatMap(({ number, candidates }) => [number, ...candidates]);
  const items = cluster.items.filter(({ number }) => numbers.includes(number));
  const judged = await judgeCluster(context, createTransientCheckpoints(context), {
    cluster: { ...cluster, subjects, items, matches },
    job: undefined,
    round: 1,
    previousJudgments: [],
    excludedNumbers: [],
  });
  const knownItems = [...items, ...judged.cluster.items];
  const storeRecord = async (number: number, judgments: Judgment[], candidates: number[]) => {
    const relevantNumbers = [...candidates, ...listJudgedNumbers(judgments)];
    const relevantItems = knownItems.filter((item) => relevantNumbers.includes(item.number));
    const record = {
      hashes: Object.fromEntries(relevantItems.map((item) => [item.number, hashItem(item)])),
      judgments,
    };
    await context.verdicts.set("judged", number, record);
    return record;
  };

  const flaggedNumbers = items.map(({ number }) => number).filter((number) => !findItem(judged.cluster, number));
  for (const number of flaggedNumbers)
    await storeRecord(number, [createDefaultJudgment(number, "security_sensitive", "")], []);
  const records: JudgedRecord[] = [];
  for (const { number, candidates } of matches) {
    const judgment = judged.judgments.find((candidate) => candidate.number === number);
    if (!judgment) continue;
    const foundJudgments = judged.judgments.filter(
      (other) => !subjects.includes(other.number) && [number, judgment.target].includes(other.target),
    );
    records.push(await storeRecord(number, [judgment, ...foundJudgments], candidates));
  }
  return { records, flaggedNumbers, failedNumbers: [] };
}

/** Retries a failed batch item by item, so that one item that the model refuses does not block the others. */
async function judgeWithFallback(
  context: SweepContext,
  cluster: Cluster,
  matches: Match[],
  hashItem: ItemHasher,
): Promise<JudgingResult[]> {
  if (matches.length === 0) return [];
  try {
    return [await judgeMatches(context, cluster, matches, hashItem)];
  } catch (error) {
    if (!isBatchFailure(error)) throw error;
    if (matches.length === 1)
      return [{ records: [], flaggedNumbers: [], failedNumbers: matches.map(({ number }) => number) }];
    const results: JudgingResult[] = [];
    for (const match of matches) results.push(...(await judgeWithFallback(context, cluster, [match], hashItem)));
    return results;
  }
}

const mergeResults = (results: JudgingResult[]): JudgingResult => ({
  records: results.flatMap(({ records }) => records),
  flaggedNumbers: [...new Set(results.flatMap(({ flaggedNumbers }) => flaggedNumbers))],
  failedNumbers: results.flatMap(({ failedNumbers }) => failedNumbers),
});

async function judgeBatch(context: SweepContext, batch: Comparison[], hashItem: ItemHasher): Promise<JudgingResult> {
  const { cache, source, verdicts } = context;
  const allItems = await cache.read(batch.flatMap(({ number, candidates }) => [number, ...candidates]));
  const stored = await verdicts.get(
    "judged",
    allItems.map(({ number }) => number),
  );
  const citedItems = await cache.read([...stored.values()].flatMap(({ judgments }) => listJudgedNumbers(judgments)));
  const findCurrentRecord = ({ number, candidates }: Match) => {
    const record = stored.get(number);
    return record && isRecordCurrent(record, candidates, [...allItems, ...citedItems], hashItem) ? record : undefined;
  };
  const flaggedNumbers = [...stored.keys()].filter(
    (number) => findCurrentRecord({ number, candidates: [] })?.judgments[0]?.verdict === "security_sensitive",
  );
  const items = allItems.filter(({ number, looksSensitive }) => !looksSensitive && !flaggedNumbers.includes(number));
  const cluster = { ...(await source.readPolicyFacts()), subjects: [], missing: [], items, readAt: Date.now() };
  const matches = batch
    .filter(({ number }) => findItem(cluster, number)?.state === "OPEN")
    .map(({ number, candidates }) => ({
      number,
      candidates: [...new Set(candidates.flatMap((candidate) => listEligibleChain(cluster, number, candidate)))],
    }))
    .filter(({ candidates }) => candidates.length > 0);
  const records = matches.flatMap((match) => findCurrentRecord(match) ?? []);
  const unjudged = matches.filter((match) => !findCurrentRecord(match));
  return mergeResults([
    { records, flaggedNumbers, failedNumbers: [] },
    ...(await judgeWithFallback(context, cluster, unjudged, hashItem)),
  ]);
}

export async function judgeComparisons(
  context: SweepContext,
  comparisons: Comparison[],
  hashItem: ItemHasher,
): Promise<JudgingResult> {
  const results = await mapBatches(
    splitIntoChunks(comparisons, SUBJECTS_PER_JUDGMENT),
    (batch, index) => context.step(`judge/${index}`, batchResultSchema, () => judgeBatch(context, batch, hashItem)),
    (fraction) => context.reportProgress("judging", fraction),
  );
  return mergeResults(results);
}
