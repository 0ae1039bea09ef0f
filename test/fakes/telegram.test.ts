import { Api } from "grammy";
import { expect, it, onTestFinished } from "vitest";
import { startTelegram } from "../../fakes/telegram/index.ts";

async function startTelegramWithClient(options = {}) {
  const telegram = await startTelegram(options);
  onTestFinished(telegram.close);
  return { telegram, api: new Api(telegram.token, { apiRoot: telegram.url }), chat: telegram.actAs("maintainer").id };
}

it("rejects the messages that Telegram rejects", async () => {
  const { api, chat } = await startTelegramWithClient({ groups: [-1], limits: true });
  const html = { parse_mode: "HTML" } as const;
  const reply_markup = { inline_keyboard: [[{ text: "x", callback_data: "é".repeat(33) }]] };
  const { message_id } = await api.sendMessage(chat, "&amp;".repeat(4096), html);
  await expect(api.editMessageText(chat, message_id, "&amp;".repeat(4096), html)).rejects.toThrow("not modified");
  await expect(api.editMessageText(chat, 99, "x")).rejects.toThrow("to edit not found");
  await expect(api.sendMessage(chat, "x".repeat(4097))).rejects.toThrow("too long");
  await expect(api.sendMessage(chat, "<T>", html)).rejects.toThrow("can't parse");
  await expect(api.sendMessage(chat, "<b>x", html)).rejects.toThrow("can't parse");
  await expect(api.sendMessage(chat, "x", { reply_markup })).rejects.toThrow("BUTTON_DATA_INVALID");
  await expect(api.sendMessage(5, "x")).rejects.toThrow("chat not found");
  await expect(api.answerCallbackQuery("1")).rejects.toThrow("too old");
  for (let sent = 0; sent < 20; sent++) await api.sendMessage(-1, "x");
  await expect(api.sendMessage(-1, "x")).rejects.toMatchObject({ parameters: { retry_after: expect.any(Number) } });
});

it("rejects concurrent polls and polls while a webhook is set, and retains an update until it is acknowledged", async () => {
  const { telegram, api } = await startTelegramWithClient();
  const polls = [api.getUpdates({ timeout: 60 }), api.getUpdates({ timeout: 60 })];
  await expect(Promise.race(polls)).rejects.toThrow("409");
  const { update_id } = telegram.actAs("maintainer").send("hello");
  expect(await Promise.any(polls)).toMatchObject([{ update_id }]);
  expect(await api.getUpdates()).toHaveLength(1);
  expect(await api.getUpdates({ offset: update_id + 1 })).toEqual([]);
  await api.setWebhook("https://claw.example.com/hook");
  await expect(api.getUpdates()).rejects.toThrow("webhook is active");
});
