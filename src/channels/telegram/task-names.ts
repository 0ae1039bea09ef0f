import type { TaskRef } from "../../queue/job-queue.ts";

/** Declared apart from `telegramViewTask`, so that an installation without a bot never loads grammY. */
export const TELEGRAM_VIEW: TaskRef = { name: "telegram-view", queue: "telegram" };
