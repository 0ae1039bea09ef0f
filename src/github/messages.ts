import { markdown } from "../lib/safe-markdown.ts";
import { formatCode } from "../markdown/sanitize.ts";

export const WAITING_FOR_RATE_LIMIT = markdown`Waiting for GitHub's rate limit.`;
export const WAITING_FOR_COMMENT = markdown`Waiting for another worker to post a comment.`;
export const REPO_NOT_SERVED = markdown`Claw no longer serves this repository.`;

export const formatNotInstalled = (fullName: string) => markdown`Claw is not installed on ${formatCode(fullName)}.`;

export const formatFileTooLarge = (path: string) => markdown`${formatCode(path)} is larger than 1 MB.`;
