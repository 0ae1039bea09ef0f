import { z } from "zod";
import { wrapUntrustedText } from "../../agent/prompts.ts";
import type { Origin } from "../../engine/record.ts";
import type { RepoClient } from "../../github/client.ts";
import { readReviewThreads } from "../../github/reviews.ts";
import { redactSecrets } from "../../lib/secrets.ts";
import { flatMapYielding } from "../../lib/yielding.ts";
import { truncateMiddle } from "../../markdown/truncate.ts";
import { extractVisibleText } from "../../markdown/visible-text.ts";

const MAX_THREAD_LENGTH = 8_000;
const MAX_HUNK_LINES = 12;

export const openThreadSchema = z.object({
  /** The id of the thread's first comment. */
  id: z.number(),
  path: z.string(),
  line: z.number().nullable(),
  /** The diff hunk and the comments, as plain text. */
  text: z.string(),
});

export type OpenThread = z.infer<typeof openThreadSchema>;

/** Returns the unresolved, unanswered threads, with only the comments that were visible at `origin.at`. */
export async function readOpenThreads(client: RepoClient, number: number, origin: Origin): Promise<OpenThread[]> {
  return flatMapYielding(await readReviewThreads(client, number), async ({ isResolved, path, line, comments }) => {
    const [firstComment] = comments;
    const visibleComments = comments.filter(
      ({ createdAt, lastEditedAt, isMinimized }) => !isMinimized && Date.parse(lastEditedAt ?? createdAt) <= origin.at,
    );
    // A thread with only Claw's opening comment is a review finding, which still needs an answer.
    const isAnswered = comments.length > 1 && comments.at(-1)?.author === client.login;
    if (isResolved || isAnswered || !firstComment || !visibleComments.includes(firstComment)) return [];
    const hunk = redactSecrets(firstComment.diffHunk).split("\n").slice(-MAX_HUNK_LINES).join("\n");
    const commentTexts = await flatMapYielding(visibleComments, ({ author, body }) => [
      `Comment by ${author}:\n${redactSecrets(extractVisibleText(body))}`,
    ]);
    return [
      {
        id: firstComment.fullDatabaseId,
        path,
        line,
        text: truncateMiddle([hunk, ...commentTexts].join("\n\n"), MAX_THREAD_LENGTH),
      },
    ];
  });
}

export const getThreadKey = ({ id }: OpenThread): string => `thread_${id}`;

export function buildThreadPrompt(thread: OpenThread): string {
  const location = thread.line ? `line ${thread.line}` : "the whole file, or lines that have since changed";
  return `# ${getThreadKey(thread)}\n\n${wrapUntrustedText("review thread", `On ${thread.path}, ${location}\n\n${thread.text}`)}`;
}
