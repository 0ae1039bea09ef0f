// Checkpoints, step results and proposals repeat the same git packs, so a run's state stores each large one once, by hash.
import { SEGMENT_SEPARATOR, splitPackSegments } from "../git/change-set.ts";
import { computeSha256 } from "../lib/ids.ts";

const MIN_BLOB_LENGTH = 4096;

/** Maps the hash of each pack segment to that segment. */
export type Blobs = Map<string, string>;

const createPackMapper = (mapSegment: (segment: string) => string) => (name: string, value: unknown) =>
  name === "pack" && typeof value === "string"
    ? splitPackSegments(value).map(mapSegment).join(SEGMENT_SEPARATOR)
    : value;

/** Returns `value` as JSON in which each large segment of a `pack` property is replaced by its hash. */
export function serializeWithBlobs(value: unknown): { json: string; blobs: Blobs } {
  const blobs: Blobs = new Map();
  const extractBlob = (segment: string) => {
    if (segment.length < MIN_BLOB_LENGTH) return segment;
    const hash = computeSha256(segment);
    blobs.set(hash, segment);
    return hash;
  };
  return { json: JSON.stringify(value, createPackMapper(extractBlob)), blobs };
}

export function parseWithBlobs(json: string, blobs: Blobs): unknown {
  return JSON.parse(json, blobs.size > 0 ? createPackMapper((segment) => blobs.get(segment) ?? segment) : undefined);
}
