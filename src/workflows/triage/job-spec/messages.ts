import { formatBulletList, formatCount, formatItemRefs } from "../../../lib/format.ts";
import { markdown, type SafeMarkdown } from "../../../lib/safe-markdown.ts";
import { formatCode } from "../../../markdown/sanitize.ts";
import { truncateMiddle } from "../../../markdown/truncate.ts";

// Errors

export const NOT_UTF8 = markdown`The file is not UTF-8 text. Save it as UTF-8.`;
export const FRONT_MATTER_MISSING = markdown`The file must start with YAML front matter between two lines of \`---\`.`;
export const FRONT_MATTER_NOT_A_MAPPING = markdown`The front matter must be keys and values.`;

export const formatFileTooLong = (maxLength: number) =>
  markdown`The file is longer than ${formatCount(maxLength, "character")}.`;

export const formatTooManyItems = (itemCount: number, maxItems: number) =>
  markdown`The job names ${itemCount} items, but the limit is ${maxItems}. Split it into several jobs.`;

export function formatInvalidFile(path: string, problems: SafeMarkdown[]): SafeMarkdown {
  return markdown`${formatCode(path)} is not a valid job file:\n\n${formatBulletList(problems)}`;
}

export const formatWrongRepository = (path: string, jobRepo: string, currentRepo: string) =>
  markdown`${formatCode(path)} is a job for ${formatCode(jobRepo)}, but this repository is ${formatCode(currentRepo)}.`;

export const formatNoItems = (path: string) =>
  markdown`${formatCode(path)} names no item in \`canonical\`, \`candidates\` or \`cluster_refs\`.`;

// Notices

export const formatIgnoredKey = (key: string) => markdown`Claw ignores the key ${formatCode(truncateMiddle(key, 80))}.`;

export const formatConflictingAction = (action: string) =>
  markdown`${formatCode(action)} is both allowed and blocked, so it is blocked.`;

export const formatUnlistedItems = (key: string, numbers: number[]) =>
  markdown`${formatCode(key)} names ${formatItemRefs(numbers)}, which the cluster does not contain.`;

export const NO_CLOSE_SECURITY_SENSITIVE = markdown`Nothing can close: \`security_sensitive\` excludes the whole cluster.`;
export const NO_CLOSE_WITHOUT_CANDIDATES = markdown`Nothing can close: only \`candidates\` may be closed, and there are none.`;
export const NO_CLOSE_WITHOUT_COMMENT = markdown`Nothing can close: each close needs a comment, and \`comment\` is not allowed.`;
export const NO_CLOSE_BLOCKED = markdown`Nothing can close: \`blocked_actions\` or \`require_human_for\` rules it out.`;
export const NO_CLOSE_NOT_ENABLED = markdown`Nothing can close: neither \`allow_instant_close\` nor \`allow_post_merge_close\` is true.`;
