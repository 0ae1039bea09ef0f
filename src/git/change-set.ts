import { z } from "zod";

export const MAX_CHANGE_FILES = 3000;
export const MAX_CHANGE_BYTES = 20 * 1024 * 1024;

export const shaSchema = z.string().regex(/^[0-9a-f]{40}$/, "Expected the 40 hexadecimal digits of a git object.");

/**
 * Edits to the commit `base`. `pack` is a base64 thin pack of the objects in `tree` that are not in `base`, so any
 * machine that can fetch `base` can rebuild `tree`. It is empty if there are no edits.
 *
 * A large `pack` can have a second segment, a thin pack against the tree of the first. Successive checkpoints then share
 * their first segment, which is stored once.
 */
export const changeSetSchema = z.object({ base: shaSchema, tree: shaSchema, pack: z.string() });
export type ChangeSet = z.infer<typeof changeSetSchema>;

/** Separates the segments of a `pack`. It is not in the base64 alphabet. */
export const SEGMENT_SEPARATOR = ".";

export const splitPackSegments = (pack: string): string[] => (pack ? pack.split(SEGMENT_SEPARATOR) : []);

/** Commits that have not been pushed. `pack` is a base64 thin pack of the objects in `base..head`. */
export const commitBundleSchema = z.object({ base: shaSchema, head: shaSchema, pack: z.string() });
export type CommitBundle = z.infer<typeof commitBundleSchema>;
