// Selects the files of a diff that a reviewer receives, and formats them.
import type { FileDiff } from "../../git/diff.ts";
import { redactSecrets } from "../../lib/secrets.ts";

/** Each part gets its own conversation, because review quality drops long before the context window is full. */
const MAX_PART_LENGTH = 80_000;
const MAX_PART_COUNT = 5;

const HUNK_HEADER = /^@@ -\d+(?:,\d+)? \+(\d+)(?:,(\d+))? @@/;
const GENERATED_PATH =
  /(?:^|\/)(?:package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|go\.sum|[^/]+\.(?:lock|min\.js|min\.css|map))$/;
const LOW_PRIORITY_PATH =
  /(?:^|\/)(?:docs?|vendor|third_party|dist|fixtures|testdata|__snapshots__)\/|\.(?:md|txt|svg|csv)$/;

export const SKIP_REASONS = ["Binary", "Generated", "With a private key", "Too long", "Past the limit"] as const;

export interface SkippedFile {
  path: string;
  reason: (typeof SKIP_REASONS)[number];
}

/** A line range of the new file that the diff includes. GitHub accepts inline comments only inside one. */
interface Hunk {
  firstLine: number;
  lastLine: number;
}

export interface DiffParts {
  parts: string[];
  skippedFiles: SkippedFile[];
}

export function parseHunks({ patch }: FileDiff): Hunk[] {
  return patch.split("\n").flatMap((line) => {
    const [, start, length = "1"] = HUNK_HEADER.exec(line) ?? [];
    return start ? [{ firstLine: Number(start), lastLine: Number(start) + Number(length) - 1 }] : [];
  });
}

/** Splits a diff into parts, with code before documentation and data, and lists the files that are in no part. */
export function splitDiff(files: readonly FileDiff[]): DiffParts {
  const parts: string[] = [];
  const skippedFiles: SkippedFile[] = [];
  const getRank = ({ path }: FileDiff) => Number(LOW_PRIORITY_PATH.test(path));
  for (const file of files.toSorted((left, right) => getRank(left) - getRank(right))) {
    const rendered = renderFile(file);
    if ("reason" in rendered) skippedFiles.push({ path: file.path, reason: rendered.reason });
    else if (!tryAppendText(parts, rendered.text)) skippedFiles.push({ path: file.path, reason: "Past the limit" });
  }
  return { parts, skippedFiles };
}

function renderFile({ path, binary, patch }: FileDiff): { text: string } | Pick<SkippedFile, "reason"> {
  if (binary) return { reason: "Binary" };
  if (GENERATED_PATH.test(path)) return { reason: "Generated" };
  if (patch.length > MAX_PART_LENGTH) return { reason: "Too long" };
  const redactedPatch = redactSecrets(patch);
  // Redacting a private key removes lines, which would shift the line numbers of suggestions.
  if (redactedPatch.split("\n").length !== patch.split("\n").length) return { reason: "With a private key" };
  return { text: addLineNumbers(redactedPatch) };
}

/** Prefixes each line of `patch` with its number in the new file, because models count lines unreliably. */
function addLineNumbers(patch: string): string {
  let lineNumber: number | undefined;
  const lines = patch.split("\n").map((line) => {
    const hunkStart = HUNK_HEADER.exec(line)?.[1];
    if (hunkStart) lineNumber = Number(hunkStart);
    return lineNumber !== undefined && /^[ +]/.test(line) ? `${lineNumber++}\t${line}` : `\t${line}`;
  });
  return lines.join("\n");
}

/** Appends `text` to the last part or starts a new part. Returns false if that would exceed `MAX_PART_COUNT`. */
function tryAppendText(parts: string[], text: string): boolean {
  const lastPart = parts.at(-1);
  const fitsLastPart = lastPart !== undefined && lastPart.length + text.length <= MAX_PART_LENGTH;
  if (fitsLastPart) parts[parts.length - 1] = `${lastPart}\n${text}`;
  else if (parts.length < MAX_PART_COUNT) parts.push(text);
  else return false;
  return true;
}
