import { createReadStream } from "node:fs";
import { pipeline, type Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { z } from "zod";
import { OperatorError } from "../lib/user-error.ts";
import { type BacklogItem, compareByCreation } from "./item.ts";
import { JsonObjectSplitter } from "./json-splitter.ts";
import { savedItemSchema } from "./saved-item.ts";

const MAX_ITEMS = 500_000;
const MAX_BYTES = 2 * 1024 ** 3;
const INVALID_ENCODING_MESSAGE =
  "its encoding is not UTF-8. Windows PowerShell writes UTF-16 with `>` and Windows-1252 with `Set-Content`. " +
  "Save it as UTF-8, or export it again from cmd.exe or PowerShell 7.4 or later.";

const searchPageSchema = z.object({ items: z.array(z.unknown()) });

/**
 * Reads a backlog file and returns its items oldest first. If an item occurs more than once, the last copy wins.
 * `onItem` also receives each item's saved JSON value, for a caller that needs other fields.
 */
export async function readBacklog(
  path: string,
  onItem?: (item: BacklogItem, savedValue: unknown) => void,
  maxItemCount = MAX_ITEMS,
): Promise<BacklogItem[]> {
  const items = new Map<number, BacklogItem>();
  let itemCount = 0;
  try {
    for await (const { json, line } of readJsonObjects(await openFile(path))) {
      for (const value of parseJsonValues(json, `line ${line}, item ${itemCount + 1}`)) {
        const location = `line ${line}, item ${++itemCount}`;
        const item = parseItem(value, location);
        if ((items.get(item.number) ?? item).createdAt !== item.createdAt) {
          throw new OperatorError(
            `${location}: an earlier #${item.number} has another date. Keep each repository in its own file`,
          );
        }
        items.set(item.number, item);
        onItem?.(item, value);
      }
      if (items.size > maxItemCount) {
        throw new OperatorError(`it has more than ${maxItemCount.toLocaleString("en")} items`);
      }
    }
  } catch (error) {
    if (!(error instanceof OperatorError || (error instanceof Error && "code" in error))) throw error;
    const isEncodingError = "code" in error && error.code === "ERR_ENCODING_INVALID_ENCODED_DATA";
    throw new OperatorError(`Cannot read ${path}: ${isEncodingError ? INVALID_ENCODING_MESSAGE : error.message}`);
  }
  return [...items.values()].sort(compareByCreation);
}

/** Detects gzip from the first chunk, which is unshifted because `path` may be a pipe that cannot be reopened. */
async function openFile(path: string): Promise<Readable> {
  const file = createReadStream(path);
  for await (const firstChunk of file.iterator({ destroyOnReturn: false })) {
    file.unshift(firstChunk);
    // `pipeline` propagates errors from either stream to the reader, so the callback has nothing to do.
    return firstChunk[0] === 0x1f && firstChunk[1] === 0x8b ? pipeline(file, createGunzip(), () => {}) : file;
  }
  throw new OperatorError("it is empty");
}

async function* readJsonObjects(bytes: AsyncIterable<Buffer>): AsyncGenerator<{ json: string; line: number }> {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  const splitter = new JsonObjectSplitter();
  let byteCount = 0;
  for await (const chunk of bytes) {
    byteCount += chunk.length;
    if (byteCount > MAX_BYTES) throw new OperatorError("it holds more than 2 GiB of text");
    yield* splitter.write(decoder.decode(chunk, { stream: true }));
  }
  yield* splitter.write(decoder.decode());
  splitter.end();
}

function parseJsonValues(json: string, location: string): unknown[] {
  try {
    const value: object = JSON.parse(json);
    return ("items" in value && searchPageSchema.safeParse(value).data?.items) || [value];
  } catch (error) {
    throw error instanceof SyntaxError ? new OperatorError(`${location}: ${error.message}`) : error;
  }
}

function parseItem(value: unknown, location: string): BacklogItem {
  const result = savedItemSchema.safeParse(value);
  if (result.success) return result.data;
  const errors = result.error.issues.map((issue) => `"${issue.path.join(".")}": ${issue.message}`);
  throw new OperatorError(`${location}: ${errors.slice(0, 3).join("; ")}`);
}
