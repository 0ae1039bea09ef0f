import { scheduler } from "node:timers/promises";

/** Like `flatMap`, but yields to the event loop after each element. For parsing a list of untrusted texts. */
export async function flatMapYielding<T, R>(
  elements: readonly T[],
  transform: (element: T) => R[] | Promise<R[]>,
): Promise<R[]> {
  const results: R[] = [];
  for (const element of elements) {
    results.push(...(await transform(element)));
    await scheduler.yield();
  }
  return results;
}
