import { BotApi } from "../../channels/telegram/api.ts";
import type { Env } from "../../config/env.ts";
import { type CheckResult, reportOk, reportSkipped, runCheck } from "./check.ts";

export function checkTelegram({ TELEGRAM_BOT_TOKEN: token, TELEGRAM_API_URL }: Env): Promise<CheckResult> {
  return runCheck("Telegram", "Check TELEGRAM_BOT_TOKEN against what @BotFather shows for the bot.", async () => {
    if (!token) return reportSkipped("TELEGRAM_BOT_TOKEN is not set.");
    return reportOk(`The bot is @${await new BotApi(token, TELEGRAM_API_URL).getUsername()}.`);
  });
}
