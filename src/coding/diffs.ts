import type { ChangeSet } from "../git/change-set.ts";
import { importChange } from "../git/changes.ts";
import { computeDiff, type FileDiff } from "../git/diff.ts";
import type { GitMirror } from "../git/mirror.ts";
import { formatCount } from "../lib/format.ts";
import { joinMarkdown, markdown, type SafeMarkdown } from "../lib/safe-markdown.ts";
import { redactSecrets } from "../lib/secrets.ts";
import { formatCode } from "../markdown/sanitize.ts";

/** Approximately the space that a proposal comment has for its diff. */
const MAX_DISPLAYED_PATCH_LENGTH = 40_000;
const MAX_LISTED_FILES = 50;
const FILE_MODE_NAMES: Record<string, SafeMarkdown> = {
  "100755": markdown`executable`,
  "120000": markdown`symbolic link`,
  "160000": markdown`submodule`,
};

/** Verification, reviewers and the proposal all read the same diff. */
const diffCache = new WeakMap<ChangeSet, readonly FileDiff[]>();

/** Validates `change`, imports it into `mirror`, and returns its per-file diff. */
export async function readDiff(mirror: GitMirror, change: ChangeSet): Promise<readonly FileDiff[]> {
  await importChange(mirror, change);
  const files = diffCache.get(change) ?? (await computeDiff(mirror, change.base, change.tree));
  diffCache.set(change, files);
  return files;
}

/**
 * Concatenates the patches. If the result will be truncated, small files go first, so a lockfile cannot displace code.
 */
export function formatPatch(files: readonly FileDiff[]): string {
  const patches = files.map(({ patch }) => patch);
  if (patches.join("").length > MAX_DISPLAYED_PATCH_LENGTH) patches.sort((left, right) => left.length - right.length);
  return redactSecrets(patches.join(""));
}

export function describeFiles(files: readonly FileDiff[]): SafeMarkdown {
  const sumField = (field: "additions" | "deletions") => files.reduce((sum, file) => sum + file[field], 0);
  const overflowLine = files.length > MAX_LISTED_FILES && markdown`- and ${files.length - MAX_LISTED_FILES} more`;
  const list = joinMarkdown([...files.slice(0, MAX_LISTED_FILES).map(formatFileLine), overflowLine], "\n");
  return markdown`**${formatCount(files.length, "file")} changed**, +${sumField("additions")} −${sumField("deletions")}\n\n${list}`;
}

function formatFileLine(file: FileDiff): SafeMarkdown {
  const { path, oldPath, status, binary, additions, deletions } = file;
  const notes = [
    status === "renamed" ? markdown`renamed from ${formatCode(redactSecrets(oldPath))}` : markdown`${status}`,
    describeNewMode(file),
    binary && markdown`binary`,
    additions + deletions > 0 && markdown`+${additions} −${deletions}`,
  ];
  return markdown`- ${formatCode(redactSecrets(path))}: ${joinMarkdown(notes, ", ")}`;
}

function describeNewMode({ status, mode, oldMode }: FileDiff): SafeMarkdown | undefined {
  if (status === "deleted" || mode === oldMode) return undefined;
  return status === "added" ? FILE_MODE_NAMES[mode] : (FILE_MODE_NAMES[mode] ?? markdown`now a plain file`);
}
