import { z } from "zod";

const elementsSchema = z.array(z.string());
const commonFields = { key: z.string(), expiresAt: z.number().optional() };

/** One Redis key, with its value as the read command returns it. Unlike `DUMP` output, it restores on any Redis version. */
export const backupEntrySchema = z.discriminatedUnion("type", [
  z.object({ ...commonFields, type: z.literal("string"), value: z.string() }),
  z.object({ ...commonFields, type: z.enum(["list", "set", "zset", "hash"]), value: elementsSchema }),
  z.object({ ...commonFields, type: z.literal("stream"), value: z.array(z.tuple([z.string(), elementsSchema])) }),
]);

export type BackupEntry = z.infer<typeof backupEntrySchema>;

/** A key's content, or type `none` if it has been deleted. */
export type KeyState = BackupEntry | { key: string; type: "none" };
