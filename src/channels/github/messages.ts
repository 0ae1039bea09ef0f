// The comments that Claw posts in response to GitHub events, outside any run.
import { joinMarkdown, markdown, type SafeMarkdown } from "../../lib/safe-markdown.ts";
import { escapeText, formatCode } from "../../markdown/sanitize.ts";

export const COMMAND_FAILED = markdown`Claw could not handle that command. The operator's log has the cause. Please send it again.`;

export const formatCiRepairLimit = (limit: number) =>
  markdown`CI has failed again. Claw has reached its limit of ${limit} automatic repairs for this pull request. Comment \`/claw fix ci\` to try again.`;

/** `errors` is undefined if an earlier error has been fixed. */
export const formatSettingsReport = (errors: SafeMarkdown | undefined, sha: string) =>
  joinMarkdown([
    errors ?? markdown`Claw's settings file is now valid in this pull request.`,
    markdown`<sub>Checked at ${escapeText(sha)}. Settings apply only once they are on the default branch.</sub>`,
  ]);

interface CommentLocation {
  path: string;
  startLine: number | null | undefined;
  /** Absent for a comment on a whole file. */
  line: number | null | undefined;
  isOldVersion: boolean;
}

export function formatCommentLocation({ path, startLine, line, isOldVersion }: CommentLocation): SafeMarkdown {
  const lines =
    startLine && line ? markdown`lines ${startLine} to ${line} of ` : line ? markdown`line ${line} of ` : "";
  return markdown`This refers to ${lines}${formatCode(path)}${isOldVersion ? ", as it was before this pull request" : ""}.`;
}
