import { markdown } from "../lib/safe-markdown.ts";

export const INITIAL_SYNC_IN_PROGRESS = markdown`Reading the backlog. The first time takes a while in a large repository.`;

export const SYNC_PAUSED = markdown`Backlog sync is paused until GitHub's hourly rate limit resets, to reserve the remaining points for other work.`;

export const REPOSITORY_UNREADABLE = markdown`Claw can no longer read this repository.`;

export const formatItemNotFound = (number: number) => markdown`There is no #${number} in this backlog.`;
