// A backup file is gzipped JSON Lines: a header, followed by one `BackupEntry` per line.
import { randomUUID } from "node:crypto";
import { createReadStream, createWriteStream, existsSync } from "node:fs";
import { type FileHandle, open, rename, rm } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { createGunzip, createGzip } from "node:zlib";
import { z } from "zod";
import { OperatorError } from "../lib/user-error.ts";
import { type BackupEntry, backupEntrySchema, type KeyState } from "./backup-entry.ts";
import { FORMAT_VERSION, listPendingMigrations, migrateBackupEntries } from "./format.ts";

const headerSchema = z.object({ claw: z.literal("backup"), format: z.number(), madeAt: z.string(), keys: z.number() });

type ByteRange = { position: number; length: number };
type KeyStates = Iterable<KeyState> | AsyncIterable<KeyState>;

/** Appends each state to `spool` as a line, and returns the byte range of each existing key's last line. */
async function spoolStates(spool: FileHandle, states: KeyStates): Promise<ByteRange[]> {
  const ranges = new Map<string, ByteRange>();
  let position = 0;
  for await (const state of states) {
    ranges.delete(state.key);
    if (state.type === "none") continue;
    const line = Buffer.from(`${JSON.stringify(state)}\n`);
    await spool.appendFile(line);
    ranges.set(state.key, { position, length: line.length });
    position += line.length;
  }
  return [...ranges.values()];
}

async function* serializeBackup(spool: FileHandle, ranges: ByteRange[]): AsyncGenerator<string | Buffer> {
  const header = { claw: "backup", format: FORMAT_VERSION, madeAt: new Date().toISOString(), keys: ranges.length };
  yield `${JSON.stringify(header)}\n`;
  for (const { position, length } of ranges) yield (await spool.read(Buffer.alloc(length), { position })).buffer;
}

/**
 * Saves the last state of each key, and returns the number of keys. `path` appears only when the file is complete. Its
 * mode is 0600, because a backup holds the code and issues of private repositories.
 */
export async function writeBackup(path: string, states: KeyStates): Promise<number> {
  const throwIfPathExists = () => {
    if (existsSync(path)) throw new OperatorError(`${path} exists. Name a new file.`);
  };
  throwIfPathExists();
  const temporaryPath = `${path}.${randomUUID()}.partial`;
  try {
    await using spool = await open(temporaryPath, "wx+", 0o600);
    // Unlinked, so that its space is freed even if this process is killed.
    await rm(temporaryPath);
    const ranges = await spoolStates(spool, states);
    const output = createWriteStream(temporaryPath, { flags: "wx", mode: 0o600, flush: true });
    await pipeline(serializeBackup(spool, ranges), createGzip(), output);
    throwIfPathExists();
    await rename(temporaryPath, path);
    return ranges.length;
  } catch (error) {
    await rm(temporaryPath, { force: true }).catch(() => {});
    const isFileError = error instanceof Error && "syscall" in error;
    throw isFileError ? new OperatorError(`Cannot write ${path}: ${error.message}`) : error;
  }
}

/** Returns the backup's entries, migrated to `FORMAT_VERSION`. Throws if the file is truncated or corrupt. */
export async function readBackup(path: string): Promise<{ madeAt: string; keys: BackupEntry[] }> {
  const createInvalidError = (reason: string) =>
    new OperatorError(`${path} is not a complete backup from \`claw backup\`: ${reason}.`);
  const [headerLine, ...entryLines] = await readJsonLines(path).catch((error: NodeJS.ErrnoException) => {
    throw error.syscall
      ? new OperatorError(`Cannot read ${path}: ${error.message}`)
      : createInvalidError(error.message);
  });
  const header = headerSchema.safeParse(headerLine).data;
  if (!header) throw createInvalidError("it has no header");
  const migrations = listPendingMigrations(header.format, path);
  const entries = entryLines.flatMap((line) => backupEntrySchema.safeParse(line).data ?? []);
  if (entries.length !== header.keys) {
    throw createInvalidError(`${entries.length} of its ${header.keys} keys can be read`);
  }
  return { madeAt: header.madeAt, keys: migrateBackupEntries(entries, migrations) };
}

/** Splits at line feeds only. `readline` also splits at U+2028 and U+2029, which JSON strings may contain. */
async function readJsonLines(path: string): Promise<unknown[]> {
  const content = await pipeline(createReadStream(path), createGunzip(), buffer);
  const values: unknown[] = [];
  for (let start = 0; start < content.length; ) {
    const end = content.indexOf("\n", start) + 1 || content.length;
    values.push(JSON.parse(content.toString("utf8", start, end)));
    start = end;
  }
  return values;
}
