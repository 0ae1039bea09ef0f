import type { Redis } from "ioredis";
import type { ModelClient } from "../../agent/model-client.ts";
import { loadPrompt } from "../../agent/prompts.ts";
import type { Run } from "../../engine/run.ts";
import { runBestEffort } from "./best-effort.ts";
import { LessonStore } from "./store.ts";

const MAX_RETRIEVED_LESSONS = 8;

interface RetrievalContext {
  run: Run;
  services: { redis: Redis; models: ModelClient };
}

/** Returns a prompt section with the accepted lessons most similar to `task`, or no section if there are no lessons. */
export async function retrieveLessons(context: RetrievalContext, task: string): Promise<string[]> {
  const store = new LessonStore(context.services.redis, context.run.record.repoId);
  const lessons = (await store.listAccepted()).map(({ text }) => text);
  if (lessons.length === 0) return [];
  const selected = lessons.length > MAX_RETRIEVED_LESSONS ? await selectMostSimilar(context, task, lessons) : lessons;
  const list = selected.map((text) => `- ${text.replaceAll("\n", "\n  ")}`).join("\n");
  return [`${loadPrompt("lessons/retrieved")}\n\n${list}`];
}

/** Embeds all lessons in one request and stores no vector, so the embedding model or provider can change at any time. */
async function selectMostSimilar({ services, run }: RetrievalContext, task: string, lessons: string[]) {
  const embeddingScores = await runBestEffort(
    run,
    "Could not embed lessons; ranking them by shared words",
    async () => {
      if (!services.models.embeddingModel) return undefined;
      const options = { signal: run.signal, meter: run.meter };
      const [taskVector = [], ...vectors] = await services.models.embedTexts([task, ...lessons], options);
      return vectors.map((vector) => computeCosineSimilarity(taskVector, vector));
    },
  );
  const scores = embeddingScores ?? computeLexicalScores(task, lessons);
  return lessons
    .map((text, index) => ({ text, score: scores[index] ?? 0 }))
    .sort((left, right) => right.score - left.score)
    .slice(0, MAX_RETRIEVED_LESSONS)
    .map(({ text }) => text);
}

function computeCosineSimilarity(left: number[], right: number[]): number {
  const dotProduct = left.reduce((sum, value, index) => sum + value * (right[index] ?? 0), 0);
  return dotProduct / (Math.hypot(...left) * Math.hypot(...right));
}

const extractWords = (text: string) => new Set(text.toLowerCase().match(/[\p{L}\p{N}]+/gu));

/** Scores each lesson by the words that it shares with `task`, weighted by inverse document frequency. */
function computeLexicalScores(task: string, lessons: string[]): number[] {
  const taskWords = extractWords(task);
  const lessonWords = lessons.map(extractWords);
  const getWeight = (word: string) => 1 / lessonWords.filter((words) => words.has(word)).length;
  return lessonWords.map((words) => [...words.intersection(taskWords)].reduce((sum, word) => sum + getWeight(word), 0));
}
