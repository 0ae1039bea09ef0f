import { formatCount } from "../lib/format.ts";
import { joinMarkdown, markdown, type SafeMarkdown } from "../lib/safe-markdown.ts";
import { escapeText, formatCode } from "../markdown/sanitize.ts";
import { MAX_CHANGE_BYTES, MAX_CHANGE_FILES } from "./change-set.ts";

export const TOO_MANY_FILES = markdown`The change touches more than ${formatCount(MAX_CHANGE_FILES, "file")}, which is the limit.`;
export const TOO_MANY_BYTES = markdown`The changed files total more than ${MAX_CHANGE_BYTES / 1024 ** 2} MB, which is the limit.`;
export const TREE_TOO_LARGE = markdown`The tree has too many paths. The limit is a listing of 64 MB, or about 500,000 files and directories.`;
export const CHECKOUT_TOO_LARGE = markdown`The repository's files are more than 1 GB when compressed, which is the limit for a checkout.`;
export const OUTPUT_TOO_LARGE = markdown`The output of a git command is larger than Claw can read at once.`;
export const NON_UTF8_PATH = markdown`A changed file has a name that is not valid UTF-8, which GitHub cannot commit.`;

export const formatMissingBranch = (name: string) => markdown`The repository has no branch named ${formatCode(name)}.`;
export const formatMissingPullRequest = (number: number) => markdown`The repository has no pull request #${number}.`;
export const formatMissingCommit = (sha: string) => markdown`The repository has no commit ${escapeText(sha)}.`;
export const formatInvalidBranchName = (name: string) => markdown`${formatCode(name)} is not a valid branch name.`;

export const formatUnsupportedVersion = (version: string) =>
  markdown`Claw needs git 2.38 or newer, but its server has ${escapeText(version)}.`;

const formatMalformedChange = (reason: SafeMarkdown) => markdown`Git cannot safely commit the change: ${reason}.`;

export const CORRUPT_PACK = formatMalformedChange(markdown`its pack is corrupt`);
export const MISSING_TREE = formatMalformedChange(markdown`its tree is missing`);
export const HIDDEN_TREE_ENTRIES = formatMalformedChange(markdown`its tree has entries that its diff does not show`);
export const formatRejectedPack = (gitError: string) => formatMalformedChange(escapeText(gitError));

export const UNRELATED_HISTORIES = markdown`The branch shares no history with its base, so it cannot be rebased.`;

export const formatTooManyCommits = (maxCount: number) =>
  markdown`The branch has more than ${maxCount} commits, which is the limit.`;

export const formatUnresolvedConflicts = (paths: readonly string[]) =>
  markdown`Conflict markers remain in ${joinMarkdown(paths.map(formatCode), ", ")}.`;
