import { z } from "zod";
import type { FileDiff } from "../../git/diff.ts";
import type { GitMirror } from "../../git/mirror.ts";
import { computeSha256 } from "../../lib/ids.ts";
import { parseHunks } from "./diff-parts.ts";

const SEVERITIES = ["blocker", "major", "minor"] as const;

export const findingSchema = z.object({
  path: z.string().describe("Relative to the repository root."),
  line: z.int().describe("The last line of the defective code, numbered as in the new file."),
  startLine: z.int().nullable().describe("Its first line, if it spans several."),
  severity: z.enum(SEVERITIES),
  title: z.string().describe("The defect, in one short line."),
  explanation: z.string().describe("Markdown: the input or state that triggers the defect, its effect, and the fix."),
  suggestion: z
    .string()
    .nullable()
    .describe("Code to replace exactly those lines, indented, with no fence. Null unless that is the complete fix."),
});

export type Finding = z.infer<typeof findingSchema>;

/** Returns a copy of `findings` with the most severe first. */
export const sortBySeverity = <F extends Pick<Finding, "severity">>(findings: readonly F[]): F[] =>
  findings.toSorted((left, right) => SEVERITIES.indexOf(left.severity) - SEVERITIES.indexOf(right.severity));

/** The fields that identify a finding across reviews. */
export const findingFingerprintSchema = z.object({
  path: z.string(),
  title: z.string(),
  anchor: z.string().optional(),
});
export type FindingFingerprint = z.infer<typeof findingFingerprintSchema>;

/** Hashes a line's text, so that the line can be identified after it moves. A non-unique line includes its context. */
export async function computeLineAnchor(
  mirror: GitMirror,
  revision: string,
  { path, line }: Pick<Finding, "path" | "line">,
): Promise<string | undefined> {
  const file = await mirror.readFile(revision, path);
  const lines = (file?.toString().split("\n") ?? []).map((text) => text.trim());
  const text = lines[line - 1];
  if (text === undefined) return undefined;
  const isUnique = lines.indexOf(text) === lines.lastIndexOf(text);
  return computeSha256(isUnique ? text : lines.slice(Math.max(0, line - 3), line + 2).join("\n"));
}

const normalizeTitle = (title: string) => title.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "");

/** Matches on the anchor or on the title: between reviews a model varies either one, but rarely both. */
export const isSameFinding = (left: FindingFingerprint, right: FindingFingerprint): boolean =>
  left.path === right.path &&
  ((left.anchor !== undefined && left.anchor === right.anchor) ||
    normalizeTitle(left.title) === normalizeTitle(right.title));

/** Returns the line range to comment on, or undefined outside the diff, where one comment makes GitHub reject the review. */
export function locateInDiff({ path, line, startLine }: Finding, files: readonly FileDiff[]) {
  const file = files.find((candidate) => candidate.path === path);
  const hunk = file && parseHunks(file).find(({ firstLine, lastLine }) => firstLine <= line && line <= lastLine);
  if (!hunk) return undefined;
  const requestedStart = startLine ?? line;
  const isExact = hunk.firstLine <= requestedStart && requestedStart <= line;
  return { line, startLine: isExact ? requestedStart : line, isExact };
}
