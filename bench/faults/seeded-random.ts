import { createHash } from "node:crypto";

/** Returns a deterministic random source. The effect of each draw still depends on the timing of real processes. */
export function createSeededRandom(seed: string) {
  let drawCount = 0;
  const drawFloat = () => createHash("sha256").update(`${seed}/${drawCount++}`).digest().readUInt32BE() / 2 ** 32;
  return {
    drawFloat,
    drawBoolean: (probability: number) => drawFloat() < probability,
    pickElement: <T>(elements: readonly T[]): T => elements[Math.floor(drawFloat() * elements.length)],
  };
}

export type SeededRandom = ReturnType<typeof createSeededRandom>;
