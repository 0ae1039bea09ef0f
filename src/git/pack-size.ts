import { inflateSync } from "node:zlib";
import { z } from "zod";

const HEADER_BYTES = 12;
const HASH_BYTES = 20;
const OFFSET_DELTA = 6;
const HASH_DELTA = 7;
/** Charged per object, because even an empty one costs git time and memory. */
const OBJECT_OVERHEAD_BYTES = 256;

/** The result of `inflateSync` with `info: true`, which Node's types omit. */
const inflateResultSchema = z.object({ buffer: z.instanceof(Buffer), engine: z.object({ bytesWritten: z.number() }) });

/**
 * Whether the objects in `pack` total at most `maxBytes` after inflation and delta resolution. Git limits only the size
 * of the pack, and a few kilobytes of deltas can describe gigabytes. Throws if `pack` is malformed. See
 * gitformat-pack(5).
 */
export function isInflatedSizeWithin(pack: Buffer, maxBytes: number): boolean {
  let remainingBytes = maxBytes;
  let offset = HEADER_BYTES;
  for (let remainingObjects = pack.readUInt32BE(HEADER_BYTES - 4); remainingObjects > 0; remainingObjects--) {
    const type = (pack.readUInt8(offset) >> 4) & 7;
    const size = readVarint(pack, offset, 4);
    if (size.value > remainingBytes) return false;

    offset = size.end;
    if (type === OFFSET_DELTA) offset = readVarint(pack, offset).end;
    if (type === HASH_DELTA) offset += HASH_BYTES;
    const options = { info: true, maxOutputLength: size.value + 1 };
    const { buffer, engine } = inflateResultSchema.parse(inflateSync(pack.subarray(offset), options));
    offset += engine.bytesWritten;

    // A delta starts with the size of its source, and then that of its result.
    const resultSize = type >= OFFSET_DELTA ? readVarint(buffer, readVarint(buffer, 0).end).value : 0;
    remainingBytes -= Math.max(size.value, resultSize) + OBJECT_OVERHEAD_BYTES;
    if (remainingBytes < 0) return false;
  }
  return true;
}

/** Reads a little-endian varint, in which the top bit of each byte is the continuation bit. */
function readVarint(bytes: Buffer, start: number, firstByteBits = 7): { value: number; end: number } {
  let end = start;
  let byte = bytes.readUInt8(end++);
  let value = byte % 2 ** firstByteBits;
  for (let shift = firstByteBits; byte & 0x80; shift += 7) {
    if (shift > 53) throw new RangeError(`The varint at offset ${start} exceeds 53 bits.`);
    byte = bytes.readUInt8(end++);
    value += (byte & 0x7f) * 2 ** shift;
  }
  return { value, end };
}
