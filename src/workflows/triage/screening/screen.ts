// The screen: a cheap model pass that reduces an item's candidates to those worth a full comparison.
import { z } from "zod";
import { Conversation } from "../../../agent/conversation.ts";
import type { ModelClient } from "../../../agent/model-client.ts";
import { wrapUntrustedText } from "../../../agent/prompts.ts";
import { UserError } from "../../../lib/user-error.ts";
import { areDistinct, type ClusterItem, findItem } from "../cluster/cluster.ts";
import { listMarkedOriginals } from "../cluster/resolution.ts";
import * as messages from "../messages.ts";
import type { TriageSource } from "../source/source.ts";
import { createTransientHost, type SharedHost } from "../transient-host.ts";
import { formatSummary, type ItemSummary, summarizeItem } from "./summary.ts";

export const SCREENER_ROLE = "screener";
export const CANDIDATE_COUNT = 40;

/** Most duplicates are among the first candidates, so those get longer summaries. */
const TOP_CANDIDATE_COUNT = 10;
const SUMMARY_BYTES = { subject: 900, topCandidate: 400, otherCandidate: 160 };

const answerSchema = z.object({
  matches: z.array(z.object({ item: z.int(), candidate: z.int().describe("One of that item's own candidates") })),
});

export interface ScreenTask {
  subject: ItemSummary;
  /** Best first. */
  candidates: ItemSummary[];
}

export interface ScreenContext {
  models: ModelClient;
  host: SharedHost;
}

function formatTask({ subject, candidates }: ScreenTask): string {
  const candidateLines = candidates.map((candidate, rank) =>
    formatSummary(candidate, rank < TOP_CANDIDATE_COUNT ? SUMMARY_BYTES.topCandidate : SUMMARY_BYTES.otherCandidate),
  );
  const lines = ["Item:", formatSummary(subject, SUMMARY_BYTES.subject), "Candidates:", ...candidateLines];
  return wrapUntrustedText(`#${subject.number}`, lines.join("\n"));
}

/** Screens `tasks` in one conversation. Returns the numbers of each task's matching candidates, best first. */
export async function screenItems({ models, host }: ScreenContext, tasks: ScreenTask[]): Promise<number[][]> {
  const agentHost = createTransientHost({ ...host, readSteering: async () => [] });
  const conversation = new Conversation(models, agentHost, { name: SCREENER_ROLE, output: answerSchema });
  const { matches } = await conversation.ask("task", tasks.map(formatTask).join("\n\n"));
  return tasks.map(({ subject, candidates }) =>
    candidates
      .map(({ number }) => number)
      .filter((number) => matches.some(({ item, candidate }) => item === subject.number && candidate === number)),
  );
}

export interface ScreenedCandidate {
  item: ClusterItem;
  score: number;
  /** Whether the screen, or a maintainer's comment, says that this may be the same as the subject. */
  isMatch: boolean;
}

interface CandidateList {
  /** Only a maintainer's comment has set `isMatch`. */
  candidates: ScreenedCandidate[];
  /** Undefined if there are no candidates. */
  task?: ScreenTask;
}

/** Reads one item's candidates. Omits those that are security-sensitive, and all if `number` is itself sensitive. */
export async function readCandidates(source: TriageSource, number: number): Promise<CandidateList> {
  const [[subject], facts] = await Promise.all([source.readItems([number]), source.readPolicyFacts()]);
  if (!subject) throw new UserError(messages.formatNoSuchItems([number]));
  const subjectSummary = !subject.looksSensitive && summarizeItem(subject);
  if (!subjectSummary) return { candidates: [] };
  const marked = listMarkedOriginals(subject, facts).filter((original) => !areDistinct(facts, number, original));
  const [found = []] = await source.findCandidates([number], CANDIDATE_COUNT);
  const scores = new Map([
    ...marked.map((original) => [original, 1] as const),
    ...found.filter(({ number }) => !marked.includes(number)).map(({ number, score }) => [number, score] as const),
  ]);
  const items = await source.readItems([...scores.keys()]);
  const summarized = [...scores].flatMap(([candidateNumber, score]) => {
    const item = findItem({ items }, candidateNumber);
    const summary = item && !item.looksSensitive && summarizeItem(item);
    return summary ? [{ item, score, summary }] : [];
  });
  if (summarized.length === 0) return { candidates: [] };
  return {
    candidates: summarized.map(({ item, score }) => ({ item, score, isMatch: marked.includes(item.number) })),
    task: { subject: subjectSummary, candidates: summarized.map(({ summary }) => summary) },
  };
}

/** Returns `candidates` with the screen's matches added. */
export async function screenCandidateList(
  context: ScreenContext,
  { candidates, task }: CandidateList,
): Promise<ScreenedCandidate[]> {
  const matches = task ? (await screenItems(context, [task])).flat() : [];
  return candidates.map(({ item, score, isMatch }) => ({
    item,
    score,
    isMatch: isMatch || matches.includes(item.number),
  }));
}

export async function screenCandidates(
  context: ScreenContext & { source: TriageSource },
  number: number,
): Promise<ScreenedCandidate[]> {
  return screenCandidateList(context, await readCandidates(context.source, number));
}
