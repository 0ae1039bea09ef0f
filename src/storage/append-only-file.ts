// Protects the managed Redis server's append-only file (AOF) against a power cut and a full disk.
import { execFile } from "node:child_process";
import { open, readdir, stat, statfs } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { ignoreErrorCodes } from "../lib/file-errors.ts";

const READ_BYTES = 64 * 1024;
/** Enough for the largest single write, which is a change of `MAX_CHANGE_BYTES` in base64. */
const RESERVED_BYTES = 32 * 1024 * 1024;

/** Returns the path of the AOF segment that Redis appends to, or `undefined` before the first start. */
export async function findActiveSegment(redisDirectory: string): Promise<string | undefined> {
  const directory = join(redisDirectory, "appendonlydir");
  const name = ((await readdir(directory).catch(ignoreErrorCodes("ENOENT"))) ?? [])
    .filter((name) => name.endsWith(".incr.aof"))
    .sort((a, b) => a.localeCompare(b, "en", { numeric: true }))
    .at(-1);
  return name && join(directory, name);
}

/**
 * Removes the zero bytes that a power cut leaves if the file's size reached the disk before its data. Redis discards an
 * incomplete last command, but refuses to load those. No acknowledged write is lost: each one ends in a line feed.
 */
export async function trimTrailingZeros(redisDirectory: string): Promise<void> {
  const path = await findActiveSegment(redisDirectory);
  if (!path) return;
  await using file = await open(path, "r+");
  const { size } = await file.stat();
  let dataLength = size;
  while (dataLength > 0) {
    const position = Math.max(0, dataLength - READ_BYTES);
    const { buffer } = await file.read({ buffer: Buffer.alloc(dataLength - position), position });
    dataLength = position + buffer.findLastIndex((byte) => byte !== 0) + 1;
    if (dataLength > position) break;
  }
  if (dataLength < size) await file.truncate(dataLength);
}

/**
 * Allocates disk blocks past the end of the AOF, so that appends succeed while another process has filled the disk.
 * Redis exits if an append fails. Rejects if the system or the file system has no `fallocate`.
 */
export async function reserveAppendSpace(redisDirectory: string): Promise<void> {
  const path = await findActiveSegment(redisDirectory);
  if (!path) return;
  const [{ size, blocks }, fileSystem] = await Promise.all([stat(path), statfs(path)]);
  const length = Math.min(RESERVED_BYTES, Math.floor((fileSystem.blocks * fileSystem.bsize) / 8));
  if (blocks * 512 - size > length * 0.9) return;
  await promisify(execFile)("fallocate", ["--keep-size", "--offset", `${size}`, "--length", `${length}`, path]);
}
