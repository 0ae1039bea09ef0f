// The first stage of a sweep: finds each open item's candidates, and screens those that are new or changed.
import { z } from "zod";
import { loadPrompt } from "../../../agent/prompts.ts";
import type { BacklogItem } from "../../../backlog/item.ts";
import type { Candidate } from "../../../backlog/search/candidates.ts";
import { MIN_DISPLAY_SCORE } from "../../../backlog/search/ranker.ts";
import { areDistinct } from "../../triage/cluster/cluster.ts";
import { listMarkedOriginals } from "../../triage/cluster/resolution.ts";
import { CANDIDATE_COUNT, SCREENER_ROLE, type ScreenTask, screenItems } from "../../triage/screening/screen.ts";
import { type ItemSummary, summarizeItem } from "../../triage/screening/summary.ts";
import { isBatchFailure, mapBatches, splitIntoChunks } from "./batches.ts";
import type { ItemCache, SweepContext } from "./context.ts";
import { hashContent, type VerdictRecords } from "./verdict-store.ts";

const SUBJECTS_PER_SEARCH_STEP = 200;
export const SUBJECTS_PER_SCREEN = 5;
/** A generous estimate for one subject with its candidates, which limits a batch to fit a small context. */
const MAX_TOKENS_PER_SUBJECT = 8_000;

const candidateSchema = z.object({ number: z.number(), score: z.number() });

/** An open item with the items that may be the same, surest first. */
export interface SubjectMatches {
  number: number;
  matches: Candidate[];
}

interface ScreeningResult {
  subjects: SubjectMatches[];
  /** The items on which the model gave no valid answer. */
  failedNumbers: number[];
}

const searchResultSchema = z.object({
  number: z.number(),
  isSensitive: z.boolean(),
  candidates: z.array(candidateSchema),
  /** The originals that maintainers' comments name. */
  marked: z.array(z.number()),
});
type SearchResult = z.infer<typeof searchResultSchema>;

/** The backlog as the screen sees it. Hashes and summaries are computed on first use. */
export class ScreeningCorpus {
  readonly highestNumber: number;
  readonly #items: Map<number, BacklogItem>;
  readonly #version: string;
  readonly #hashes = new Map<number, string>();
  readonly #summaries = new Map<number, ItemSummary | undefined>();

  constructor({ models }: Pick<SweepContext, "models">, items: BacklogItem[]) {
    this.#items = new Map(items.map((item) => [item.number, item]));
    this.#version = hashContent(models.resolveModel(SCREENER_ROLE), loadPrompt(SCREENER_ROLE));
    this.highestNumber = items.reduce((highest, { number }) => Math.max(highest, number), 0);
  }

  getHash(number: number): string {
    const item = this.#items.get(number);
    return this.#hashes.getOrInsertComputed(number, () => hashContent(this.#version, item?.title, item?.body));
  }

  /** Returns undefined for an item that is missing or security-sensitive. */
  getSummary(number: number): ItemSummary | undefined {
    const item = this.#items.get(number);
    if (!item || item.hasSensitiveComment) return undefined;
    return this.#summaries.getOrInsertComputed(number, () => summarizeItem(item));
  }

  /** Reads the items among `numbers` whose comments the mirror lacks, and excludes those that are sensitive. */
  async excludeSensitiveItems(cache: ItemCache, numbers: number[]): Promise<void> {
    const unchecked = numbers.filter((number) => this.#items.get(number)?.hasSensitiveComment === undefined);
    for (const { number, looksSensitive } of await cache.read(unchecked)) if (looksSensitive) this.exclude(number);
  }

  exclude(number: number): void {
    this.#summaries.set(number, undefined);
  }
}

/** Returns the stored screening of each of `numbers` whose content has not changed since. */
export async function loadCurrentRecords(
  { verdicts }: Pick<SweepContext, "verdicts">,
  corpus: ScreeningCorpus,
  numbers: number[],
): Promise<Map<number, VerdictRecords["screened"]>> {
  const records = await verdicts.get("screened", numbers);
  return new Map([...records].filter(([number, { hashes }]) => hashes[number] === corpus.getHash(number)));
}

async function searchCandidates({ source, cache, step }: SweepContext, numbers: number[]): Promise<SearchResult[]> {
  const facts = await source.readPolicyFacts();
  const results: SearchResult[] = [];
  for (const [index, chunk] of splitIntoChunks(numbers, SUBJECTS_PER_SEARCH_STEP).entries()) {
    const chunkResults = await step(`search/${index}`, z.array(searchResultSchema), async () => {
      const [items, lists] = await Promise.all([cache.read(chunk), source.findCandidates(chunk, CANDIDATE_COUNT)]);
      return items
        .filter(({ number, state }) => state === "OPEN" && chunk.includes(number))
        .map((item) => ({
          number: item.number,
          isSensitive: item.looksSensitive,
          candidates: lists[chunk.indexOf(item.number)] ?? [],
          marked: listMarkedOriginals(item, facts),
        }));
    });
    results.push(...chunkResults);
  }
  return results;
}

/** Weak candidates shift as the backlog changes, so an old item that newly enters the list counts only if it scores high. */
function listUnscreened(
  corpus: ScreeningCorpus,
  candidates: Candidate[],
  record: VerdictRecords["screened"] | undefined,
): number[] {
  return candidates
    .filter(({ number, score }) => {
      if (!record) return true;
      const hash = record.hashes[number];
      return hash ? hash !== corpus.getHash(number) : number > record.highestNumber || score >= MIN_DISPLAY_SCORE;
    })
    .map(({ number }) => number);
}

/** Returns the matches of each of `numbers`. Each batch's result is stored, so a restart repeats at most a few. */
export async function screenBacklog(
  context: SweepContext,
  corpus: ScreeningCorpus,
  numbers: number[],
): Promise<ScreeningResult> {
  const results = await searchCandidates(context, numbers);
  for (const { number, isSensitive } of results) if (isSensitive) corpus.exclude(number);
  const records = await loadCurrentRecords(context, corpus, numbers);
  const failedNumbers: number[] = [];

  async function screenBatch(batch: { number: number; unscreened: number[] }[]): Promise<void> {
    await corpus.excludeSensitiveItems(
      context.cache,
      batch.flatMap(({ unscreened }) => unscreened),
    );
    const tasks = batch.flatMap(({ number, unscreened }) => {
      const subject = corpus.getSummary(number);
      const candidates = unscreened.flatMap((candidate) => corpus.getSummary(candidate) ?? []);
      return subject && candidates.length > 0 ? [{ subject, candidates }] : [];
    });
    await screenTasks(tasks);
  }

  async function screenTasks(tasks: ScreenTask[]): Promise<void> {
    if (tasks.length === 0) return;
    let matchLists: number[][];
    try {
      matchLists = await screenItems(context, tasks);
    } catch (error) {
      if (!isBatchFailure(error)) throw error;
      // One item that the model refuses must not block the others.
      if (tasks.length > 1) for (const task of tasks) await screenTasks([task]);
      else failedNumbers.push(...tasks.map(({ subject }) => subject.number));
      return;
    }
    for (const [index, { subject, candidates }] of tasks.entries()) {
      const screened = [subject, ...candidates].map(({ number }) => number);
      const previous = records.get(subject.number);
      const record = {
        hashes: {
          ...previous?.hashes,
          ...Object.fromEntries(screened.map((number) => [number, corpus.getHash(number)])),
        },
        highestNumber: corpus.highestNumber,
        matches: [
          ...(previous?.matches ?? []).filter((number) => !screened.includes(number)),
          ...(matchLists[index] ?? []),
        ],
      };
      records.set(subject.number, record);
      await context.verdicts.set("screened", subject.number, record);
    }
  }

  const pending = results.flatMap(({ number, isSensitive, candidates }) => {
    const unscreened = isSensitive ? [] : listUnscreened(corpus, candidates, records.get(number));
    return unscreened.length > 0 ? [{ number, unscreened }] : [];
  });
  const batchSize = Math.min(
    SUBJECTS_PER_SCREEN,
    Math.ceil(context.models.getContextTokens("screener") / 2 / MAX_TOKENS_PER_SUBJECT),
  );
  await mapBatches(splitIntoChunks(pending, batchSize), screenBatch, (fraction) =>
    context.reportProgress("screening", fraction),
  );

  const facts = await context.source.readPolicyFacts();
  const subjects = results.flatMap(({ number, isSensitive, candidates, marked }) => {
    const getScore = (match: number) =>
      marked.includes(match) ? 1 : (candidates.find((candidate) => candidate.number === match)?.score ?? 0);
    const matches = [...new Set([...marked, ...(records.get(number)?.matches ?? [])])]
      .filter((match) => !areDistinct(facts, number, match))
      .map((match) => ({ number: match, score: getScore(match) }))
      .sort((a, b) => b.score - a.score);
    return isSensitive ? [] : [{ number, matches }];
  });
  return { subjects, failedNumbers };
}
