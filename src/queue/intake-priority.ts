import { setTimeout as sleep, setImmediate as waitForNextIteration } from "node:timers/promises";

/** This many concurrent writes mean that messages arrive faster than the process stores them. */
const BURST_THRESHOLD = 8;
/** How long a burst remains active after the number of concurrent writes last reached `BURST_THRESHOLD`. */
const BURST_COOLDOWN_MS = 50;

/**
 * Gives storing incoming messages priority over this process's other work, because GitHub fails a webhook delivery
 * that is not acknowledged in time. Jobs that start together reach each of their steps together, and a delivery would
 * otherwise wait for all of them.
 */
export class IntakePriority {
  /** The slot of the last caller in each group. */
  readonly #lastSlots = new Map<string, Promise<void>>();
  #pendingWriteCount = 0;
  #burstEndsAt = 0;

  get isBurstActive(): boolean {
    return this.#pendingWriteCount >= BURST_THRESHOLD || performance.now() < this.#burstEndsAt;
  }

  /** Counts `write` towards `BURST_THRESHOLD` until it settles. */
  async trackWrite(write: Promise<unknown>): Promise<void> {
    this.#pendingWriteCount++;
    try {
      await write;
    } finally {
      if (this.#pendingWriteCount >= BURST_THRESHOLD) this.#burstEndsAt = performance.now() + BURST_COOLDOWN_MS;
      this.#pendingWriteCount--;
    }
  }

  /** Admits one caller of `group` per event loop iteration, or one per `BURST_COOLDOWN_MS` during a burst. */
  waitForSlot(group: string): Promise<void> {
    const previousSlot = this.#lastSlots.get(group) ?? Promise.resolve();
    const slot = previousSlot.then(() => (this.isBurstActive ? sleep(BURST_COOLDOWN_MS) : waitForNextIteration()));
    this.#lastSlots.set(group, slot);
    return slot;
  }
}
