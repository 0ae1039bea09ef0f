import { posix } from "node:path";
import { LRUCache } from "lru-cache";
import { z } from "zod";
import type { ChangeSet } from "../../git/change-set.ts";
import {
  type Command,
  type RunOptions,
  type RunResult,
  SandboxDiskError,
  SandboxFileError,
} from "../../sandbox/sandbox.ts";
import { WORK_TREE } from "../../sandbox/workspace/scripts.ts";
import type { Workspace } from "../../sandbox/workspace/workspace.ts";
import { ToolError } from "../tool.ts";

/** Called on each use, so that the sandbox starts lazily. */
export type OpenWorkspace = () => Promise<Workspace>;

const MAX_FILE_BYTES = 16 * 1024 * 1024;
const MAX_CACHE_BYTES = 2 * 1024 * 1024;
/** Like git, treat a file as binary if this many leading bytes contain a NUL. */
const BINARY_PROBE_BYTES = 8_000;

const FILE_ERROR_HINTS = {
  missing: "does not exist. Find the right path with search.",
  "too-large": "is too large to open. Find the lines that you need with search.",
  unusable: "is not a readable file. To list a directory, call search without a pattern.",
};

/** Reads a workspace's text files for one agent's tools. */
export class TextFileReader {
  /** The last content read or written, by path. It may be stale, because commands also modify files. */
  readonly contentCache = new LRUCache<string, Buffer>({
    maxSize: MAX_CACHE_BYTES,
    sizeCalculation: (content, path) => content.length + path.length + 1,
  });
  readonly #openWorkspace: OpenWorkspace;

  constructor(open: OpenWorkspace) {
    this.#openWorkspace = open;
  }

  async read(path: string): Promise<Buffer> {
    const { sandbox } = await this.#openWorkspace();
    const content = await sandbox
      .readFile(posix.resolve(WORK_TREE, path), { maxBytes: MAX_FILE_BYTES })
      .catch((error: unknown) => {
        throw error instanceof SandboxFileError ? new ToolError(`${path} ${FILE_ERROR_HINTS[error.reason]}`) : error;
      });
    if (content.subarray(0, BINARY_PROBE_BYTES).includes(0)) {
      throw new ToolError(`${path} is binary or UTF-16, not plain text.`);
    }
    this.contentCache.set(path, content);
    return content;
  }
}

/** Receives the current change, which must be stored no later than the tool's result. */
export type SaveCheckpoint = (change: ChangeSet) => Promise<void>;

/** Runs a command and checkpoints the files. `warning` tells the model if the checkpoint failed. */
export type CheckpointRunner = (command: Command, options: RunOptions) => Promise<RunResult & { warning: string }>;

export function createCheckpointRunner(
  open: OpenWorkspace,
  saveCheckpoint: SaveCheckpoint | undefined,
): CheckpointRunner {
  return async (command, options) => {
    const { result, change, captureError } = await (await open()).run(command, options).catch((error: unknown) => {
      // The result is stored, so the execution that continues in a new sandbox does not repeat this command.
      throw error instanceof SandboxDiskError ? new ToolError(error.message) : error;
    });
    await saveCheckpoint?.(change);
    return { ...result, warning: captureError ? `\n[Not saved: ${captureError}]` : "" };
  };
}

/** A schema for a process argument: at most `maxBytes` long, with no NUL. */
export const createArgumentSchema = (maxBytes: number) =>
  z
    .string()
    .refine((text) => !text.includes("\0"), "Remove the NUL character")
    .refine((text) => Buffer.byteLength(text) <= maxBytes, `Keep it under ${maxBytes} bytes`);

export const filePathSchema = createArgumentSchema(4_096);
