import { StringDecoder } from "node:string_decoder";
import { DEFAULT_OUTPUT_BYTES, type RunOptions, type RunResult } from "./sandbox.ts";

const TIMEOUT_EXIT_CODE = 124;
const TRUNCATION_MARKER = "\n[... output cut ...]\n";
const MAX_LINE_LENGTH = 8 * 1024 * 1024;

/** Returns the number of bytes kept at each end of a stream. */
export const getHeadTailBytes = (options: RunOptions): number =>
  Math.ceil((options.maxOutputBytes ?? DEFAULT_OUTPUT_BYTES) / 2);

/** Keeps the start and the end of a stream, in bounded memory. */
class HeadTailBuffer {
  readonly #endBytes: number;
  #chunks: Buffer[] = [];
  #bufferedBytes = 0;

  constructor(endBytes: number) {
    this.#endBytes = endBytes;
  }

  get isTruncated(): boolean {
    return this.#bufferedBytes > 2 * this.#endBytes;
  }

  write(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.#bufferedBytes += chunk.length;
    if (this.#bufferedBytes <= 4 * this.#endBytes) return;
    const buffer = Buffer.concat(this.#chunks);
    // The extra byte keeps `isTruncated` true.
    this.#chunks = [buffer.subarray(0, this.#endBytes + 1), buffer.subarray(buffer.length - this.#endBytes)];
    this.#bufferedBytes = 2 * this.#endBytes + 1;
  }

  toString(): string {
    const buffer = Buffer.concat(this.#chunks);
    if (!this.isTruncated) return buffer.toString();
    const headAndTail = `${buffer.subarray(0, this.#endBytes)}${TRUNCATION_MARKER}${buffer.subarray(buffer.length - this.#endBytes)}`;
    // Removes the replacement characters left where truncation split a UTF-8 sequence.
    return headAndTail
      .replace(`\uFFFD${TRUNCATION_MARKER}`, TRUNCATION_MARKER)
      .replace(/(?<=cut \.\.\.\]\n)\uFFFD{1,3}/, "");
  }
}

/** Splits a stream into lines. Unlike `readline`, it truncates lines at `MAX_LINE_LENGTH`. */
class LineSplitter {
  readonly #decoder = new StringDecoder();
  readonly #onLine: (line: string) => void;
  #pending = "";

  constructor(onLine: (line: string) => void) {
    this.#onLine = onLine;
  }

  write(chunk: Buffer): void {
    for (const [index, part] of this.#decoder.write(chunk).split("\n").entries()) {
      if (index > 0) this.#emitLine();
      this.#pending += part.slice(0, MAX_LINE_LENGTH - this.#pending.length);
    }
  }

  end(): void {
    if (this.#pending) this.#emitLine();
  }

  #emitLine(): void {
    const line = this.#pending;
    this.#pending = "";
    this.#onLine(line);
  }
}

/** Collects a command's stdout and stderr into a `RunResult`. */
export class OutputCollector {
  readonly #stdout: HeadTailBuffer;
  readonly #stderr: HeadTailBuffer;
  readonly #lines: LineSplitter | undefined;

  constructor(options: RunOptions) {
    this.#stdout = new HeadTailBuffer(getHeadTailBytes(options));
    this.#stderr = new HeadTailBuffer(getHeadTailBytes(options));
    this.#lines = options.onLine && new LineSplitter(options.onLine);
  }

  readonly onStdout = (chunk: Buffer): void => (this.#lines ?? this.#stdout).write(chunk);
  readonly onStderr = (chunk: Buffer): void => this.#stderr.write(chunk);

  toResult(exit: number | "timeout"): RunResult {
    this.#lines?.end();
    return {
      exitCode: exit === "timeout" ? TIMEOUT_EXIT_CODE : exit,
      timedOut: exit === "timeout",
      stdout: this.#stdout.toString(),
      stderr: this.#stderr.toString(),
      truncated: this.#stdout.isTruncated || this.#stderr.isTruncated,
    };
  }
}
