import { AgentStalledError, ContextOverflowError } from "../../../agent/errors.ts";

/** The number of model conversations that one sweep has in flight. */
const CONCURRENCY = 8;

/** Whether `error` is caused by the content of one batch. Any other error, such as a refused key, ends the sweep. */
export const isBatchFailure = (error: unknown): boolean =>
  error instanceof AgentStalledError || error instanceof ContextOverflowError;

export const splitIntoChunks = <T>(values: T[], size: number): T[][] =>
  Array.from({ length: Math.ceil(values.length / size) }, (_, index) => values.slice(index * size, (index + 1) * size));

/**
 * Maps `batches` concurrently, and reports the fraction completed after each. After an error no further batch starts,
 * but those in flight finish first, so that their model calls are not wasted.
 */
export async function mapBatches<Batch, Result>(
  batches: Batch[],
  operation: (batch: Batch, index: number) => Promise<Result>,
  reportProgress: (fraction: number) => Promise<void>,
): Promise<Result[]> {
  const results: Result[] = [];
  // Leaving a `for…of` loop early closes a generator, which ends the loops of the other workers.
  const pending = (function* () {
    yield* batches.entries();
  })();
  let completedCount = 0;
  const workers = Array.from({ length: CONCURRENCY }, async () => {
    for (const [index, batch] of pending) {
      results[index] = await operation(batch, index);
      await reportProgress(++completedCount / batches.length);
    }
  });
  await Promise.allSettled(workers);
  await Promise.all(workers);
  return results;
}
