import { formatCloseReason } from "../../approvals/actions/messages.ts";
import type { CloseAction } from "../../approvals/actions/schemas.ts";
import type { Item } from "../../github/items.ts";
import { formatCount } from "../../lib/format.ts";
import { markdown } from "../../lib/safe-markdown.ts";
import { formatCode } from "../../markdown/sanitize.ts";
import { truncateMiddle } from "../../markdown/truncate.ts";

/** Returns plain text. */
export const formatTitle = (numbers: number[]): string =>
  `Close ${numbers.length === 1 ? `#${numbers[0]}` : formatCount(numbers.length, "item")}`;

export const formatEvidence = (login: string) => markdown`${formatCode(login)} decided this with \`/claw close\`.`;

export const formatCloseComment = (close: Omit<CloseAction, "comment">) =>
  markdown`Thank you for taking the time. A maintainer is closing this ${formatCloseReason(close)}.`;

export const formatItemMissing = (number: number) => markdown`Nothing was closed: this repository has no #${number}.`;

export const formatInvalidFix = ({ number, isPull }: Item) =>
  isPull
    ? markdown`Nothing was closed: #${number} was closed without being merged.`
    : markdown`Nothing was closed: #${number} is an issue. Use \`--duplicate-of\`, or name a pull request, commit or tag.`;

export const formatUnknownRevision = (revision: string) =>
  markdown`Nothing was closed: this repository has no commit, tag or branch ${formatCode(revision)}.`;

export const formatReopenedSinceCommand = (number: number) =>
  markdown`Nothing was closed: #${number} was reopened after this command was given.`;

export const CLOSE_USAGE = markdown`Nothing was closed. Give the items and exactly one reason: \`/claw close #12 --duplicate-of #7\`, \`/claw close #12 --fixed-by #9\` or \`/claw close #12 --not-planned\`.`;
export const CLOSE_HAS_RANGE = markdown`Nothing was closed: list each item instead of a range.`;

export const formatConditionalClose = (line: string) =>
  markdown`Nothing was closed: ${formatCode(truncateMiddle(line, 100))} reads like a condition.`;

export const formatTooManyCloses = (limit: number) =>
  markdown`Nothing was closed: one command takes at most ${limit} items.`;

export const formatSelfReferentialClose = (number: number) =>
  markdown`Nothing was closed: #${number} cannot be closed in favour of itself.`;
