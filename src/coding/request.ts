import { z } from "zod";
import { toModelText } from "../agent/prompts.ts";
import type { Origin } from "../engine/record.ts";
import type { RepoClient } from "../github/client.ts";
import {
  actorSchema,
  createItemSnapshot,
  createNodeListSchema,
  itemSnapshotSchema,
  readDetailedItems,
} from "../github/items.ts";
import { formatCount } from "../lib/format.ts";
import { redactSecrets } from "../lib/secrets.ts";
import { UserError } from "../lib/user-error.ts";
import { flatMapYielding } from "../lib/yielding.ts";
import { findCommand } from "../markdown/find-command.ts";
import * as messages from "./messages.ts";

const MAX_BODY_LENGTH = 30_000;
const MAX_COMMENT_LENGTH = 8_000;
const MAX_TOTAL_COMMENT_LENGTH = 40_000;
const MAX_SUMMARY_LENGTH = 100;

// `lastEditedAt` covers only the body, so title edits are read from the timeline.
const THREAD_FIELDS = `lastEditedAt
  renames: timelineItems(last: 1, itemTypes: [RENAMED_TITLE_EVENT]) { nodes { ... on RenamedTitleEvent { createdAt } } }
  threadComments: comments(last: 100) {
    nodes { fullDatabaseId author { __typename login } body createdAt lastEditedAt isMinimized }
  }`;

const commentSchema = z.object({
  fullDatabaseId: z.coerce.number(),
  author: actorSchema,
  body: z.string(),
  createdAt: z.string(),
  lastEditedAt: z.string().nullish(),
  isMinimized: z.boolean(),
});

const detailsSchema = z.object({
  lastEditedAt: z.string().nullish(),
  renames: createNodeListSchema(z.object({ createdAt: z.string() })),
  threadComments: createNodeListSchema(commentSchema),
});

export const codingRequestSchema = z.object({
  /** The text of the maintainer's command. */
  text: z.string(),
  /** The issue or pull request where the command was posted, with its thread as plain text. */
  item: z.object({ pin: itemSnapshotSchema, conversation: z.string() }).optional(),
  /** The name of the new branch, which is always created under `claw/`. */
  branch: z.string().optional(),
});

export type CodingRequest = z.infer<typeof codingRequestSchema>;

/** Returns the truncated first line of the request, for a run's title. */
export const summarizeRequest = ({ text }: CodingRequest): string =>
  [...getFirstLine(text)].slice(0, MAX_SUMMARY_LENGTH).join("");

const getFirstLine = (text: string): string => /^.*/.exec(text)?.[0] ?? "";

/**
 * Reads the request and the thread as the maintainer saw it at `origin.at`. Anyone can write in a thread, so text that
 * was hidden, or written or edited later, is never passed to an agent.
 */
export async function readCodingRequest(
  client: RepoClient,
  origin: Origin,
  number: number | undefined,
  requestText: string,
): Promise<CodingRequest> {
  const text = redactSecrets(requestText.trim());
  if (number === undefined) return { text };
  const details = { issueFields: THREAD_FIELDS, pullFields: THREAD_FIELDS, schema: detailsSchema };
  const item = (await readDetailedItems(client, [number], details)).get(number);
  if (!item) throw new UserError(messages.formatItemUnavailable(number));

  const isAfterCommand = (time: string | null | undefined) => Date.parse(time ?? "") > origin.at;
  if (isAfterCommand(item.details.lastEditedAt) || isAfterCommand(item.details.renames[0]?.createdAt)) {
    throw new UserError(messages.formatItemEdited(number));
  }
  const visibleComments = item.details.threadComments
    .filter(({ fullDatabaseId }) => fullDatabaseId < (origin.commentId ?? Number.POSITIVE_INFINITY))
    .filter(({ createdAt, lastEditedAt, isMinimized }) => !isAfterCommand(lastEditedAt ?? createdAt) && !isMinimized);
  const comments = await flatMapYielding(visibleComments, ({ author, body }) =>
    author === client.login || isLessonComment(body)
      ? []
      : [`Comment by ${author}:\n${toModelText(body, MAX_COMMENT_LENGTH)}`],
  );
  const header = `${redactSecrets(item.title)}\n\nOpened by ${item.author}:\n${toModelText(item.body, MAX_BODY_LENGTH)}`;
  return {
    text,
    item: { pin: createItemSnapshot(item), conversation: [header, ...selectNewestComments(comments)].join("\n\n") },
  };
}

/** Lessons are read only from the lesson store, so that rejected and deleted ones do not reach an agent. */
const isLessonComment = (comment: string): boolean => /^\s*remember\b/i.test(findCommand(comment) ?? "");

/** Returns the newest comments that fit in `MAX_TOTAL_COMMENT_LENGTH`. */
function selectNewestComments(comments: string[]): string[] {
  let remainingLength = MAX_TOTAL_COMMENT_LENGTH;
  const lastOmittedIndex = comments.findLastIndex((comment) => {
    remainingLength -= comment.length;
    return remainingLength < 0;
  });
  const notice = lastOmittedIndex < 0 ? [] : [`[${formatCount(lastOmittedIndex + 1, "earlier comment")} omitted]`];
  return [...notice, ...comments.slice(lastOmittedIndex + 1)];
}
