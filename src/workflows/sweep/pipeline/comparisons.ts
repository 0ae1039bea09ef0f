import { z } from "zod";
import type { BacklogItem } from "../../../backlog/item.ts";
import type { SubjectMatches } from "./screening.ts";

const MAX_DIRECT_MATCHES = 5;
const MAX_INDIRECT_MATCHES = 2;

export const comparisonSchema = z.object({
  number: z.number(),
  candidates: z.array(z.number()),
  /** The search score of its best match, or 1 if a maintainer named the original. */
  score: z.number(),
});

/** An open item with the items that the judge compares it with. */
export type Comparison = z.infer<typeof comparisonSchema>;

/**
 * Selects what each matched subject is compared with: its best matches in either direction, and the likeliest originals
 * among their matches, which joins a large group whose members match only their nearest neighbours. Connected subjects
 * are adjacent in the result, so that they tend to share a batch.
 */
export function planComparisons(
  subjects: SubjectMatches[],
  items: Pick<BacklogItem, "number" | "state">[],
): Comparison[] {
  const closedNumbers = new Set(items.filter(({ state }) => state === "closed").map(({ number }) => number));
  const edges = new Map<number, Map<number, number>>();
  const addEdge = (from: number, to: number, score: number) => {
    const scores = edges.getOrInsert(from, new Map());
    scores.set(to, Math.max(score, scores.get(to) ?? 0));
  };
  for (const { number, matches } of subjects) {
    for (const match of matches) {
      addEdge(number, match.number, match.score);
      addEdge(match.number, number, match.score);
    }
  }
  const listEdges = (number: number) => [...(edges.get(number) ?? [])].sort(([, a], [, b]) => b - a);
  const listNeighbours = (number: number) => listEdges(number).map(([neighbour]) => neighbour);

  const connectedOrder = new Set<number>();
  for (const { number } of subjects) {
    if (!edges.has(number) || connectedOrder.has(number)) continue;
    const component = new Set([number]);
    for (const member of component) {
      connectedOrder.add(member);
      for (const neighbour of listNeighbours(member)) component.add(neighbour);
    }
  }

  const subjectNumbers = new Set(subjects.map(({ number }) => number));
  return [...connectedOrder]
    .filter((number) => subjectNumbers.has(number))
    .map((number) => {
      const neighbours = listNeighbours(number);
      const direct = neighbours.slice(0, MAX_DIRECT_MATCHES);
      const indirect = [...new Set([...neighbours, ...direct.flatMap(listNeighbours)])]
        .filter((other) => other !== number && !direct.includes(other))
        .sort((a, b) => Number(closedNumbers.has(b)) - Number(closedNumbers.has(a)) || a - b)
        .slice(0, MAX_INDIRECT_MATCHES);
      return { number, candidates: [...direct, ...indirect], score: listEdges(number)[0]?.[1] ?? 0 };
    });
}
