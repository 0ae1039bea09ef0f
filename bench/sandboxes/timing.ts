import { setTimeout as sleep } from "node:timers/promises";

export const computeMedian = (samples: number[]) => samples.toSorted((a, b) => a - b)[samples.length >> 1];

export async function measureMs(operation: () => Promise<unknown>) {
  const startTime = performance.now();
  await operation();
  return performance.now() - startTime;
}

/** Returns the median duration of `operation`, waiting `delayMs` before each sample. */
export async function measureMedianMs(operation: () => Promise<unknown>, sampleCount: number, delayMs = 0) {
  const samples: number[] = [];
  while (samples.length < sampleCount) {
    if (delayMs > 0) await sleep(delayMs);
    samples.push(await measureMs(operation));
  }
  return computeMedian(samples);
}
