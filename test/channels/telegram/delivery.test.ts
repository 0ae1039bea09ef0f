import { TelegramServer } from "telegram-test-api/lib/telegramServer.js";
import { expect, it, onTestFinished } from "vitest";
import { startApp } from "../../../src/app/server.ts";
import { readEnv } from "../../../src/config/env.ts";
import { startClaw } from "../../support/claw.ts";
import { DUPLICATE_ISSUES, startClawWithTelegram } from "./support.ts";

const listRequests = (telegram, method: string) => telegram.requests.filter(({ path }) => path.endsWith(`/${method}`));

it("keeps serving GitHub during a Telegram outage, sends the cards afterwards, and logs no token", async () => {
  const { claw, telegram, pressButton, findApprovalCard, listClosedNumbers } = await startClawWithTelegram();
  const outage = telegram.injectFault({ drop: "before", times: Number.POSITIVE_INFINITY });
  await claw.restart();
  await claw.postComment(12, "/claw triage #12 #15");
  await claw.approveProposal(12);
  await claw.postComment(16, "/claw triage #12 #16");
  expect(listClosedNumbers()).toEqual([15]);
  expect(telegram.listMessages()).toEqual([]);

  outage.remove();
  await claw.runDelayedJobs();
  expect(telegram.listMessages().map(({ buttons, edits }) => [buttons.length, edits])).toEqual([
    [0, 0],
    [2, 0],
  ]);
  await pressButton(findApprovalCard(), "Approve");
  expect(listClosedNumbers()).toEqual([15, 16]);
  expect(JSON.stringify(claw.logs)).toContain("Telegram");
  expect(JSON.stringify(claw.logs)).not.toContain(telegram.token.split(":")[1]);
});

it("respects a group's rate limit and a 429 response, without blocking other chats", async () => {
  const { claw, telegram, sendText, pressButton, findApprovalCard, listClosedNumbers } = await startClawWithTelegram({
    linked: ["admin"],
    telegram: { groups: [-7], limits: true },
    env: { TELEGRAM_MESSAGES_PER_MINUTE: "" },
  });
  for (let index = 0; index < 25; index++) telegram.actAs("maintainer").send("/status", { chat: -7 });
  await claw.waitUntilIdle();
  expect(listRequests(telegram, "sendMessage").filter(({ status }) => status !== 200)).toEqual([]);
  expect(telegram.listMessages(-7).length).toBeGreaterThanOrEqual(20);

  const body = { ok: false, error_code: 429, description: "Too Many Requests", parameters: { retry_after: 3600 } };
  telegram.injectFault({
    path: "sendMessage",
    body: String(telegram.actAs("admin").id),
    answer: { status: 429, body },
  });
  await sendText("/status", { as: "admin" });
  await claw.postComment(12, "/claw triage #12 #15");
  await claw.runDelayedJobs();
  expect(telegram.listMessages("admin")).toEqual([]);
  await pressButton(findApprovalCard(), "Approve");
  expect(listClosedNumbers()).toEqual([15]);
});

it("sends no buttons after a failed message, and leaves the proposal pending", async () => {
  const issues = Array.from({ length: 60 }, (_, index) => ({
    number: index + 1,
    title: "The window freezes ".repeat(4),
  }));
  const { claw, telegram, sendText, pressButton, findApprovalCard } = await startClawWithTelegram({ issues });
  const body = { ok: false, error_code: 400, description: "Bad Request" };
  telegram.injectFault({ path: "sendMessage", answer: { status: 400, body } });
  await claw.postComment(1, `/claw triage ${issues.map(({ number }) => `#${number}`).join(" ")}`);
  expect(telegram.listMessages()).toEqual([]);
  expect(await claw.services.proposals.listOpen()).toMatchObject([{ status: "pending" }]);

  await pressButton((await sendText("/pending"))[0], "Show");
  const [, ...pages] = telegram.listMessages();
  expect(pages.length).toBeGreaterThan(1);
  expect(pages.filter(({ buttons }) => buttons.length > 0)).toEqual([findApprovalCard()]);
  expect(pages.flatMap(({ text }) => text.match(/• Close /g) ?? [])).toHaveLength(59);
});

it("elects one poller among several servers, and fails over when it stops", async () => {
  const { claw, telegram, sendText } = await startClawWithTelegram({ env: { CLAW_LEASE_SECONDS: "5" } });
  const secondServer = await startApp("serve", readEnv(claw.variables), claw.services.log);
  onTestFinished(secondServer.close);
  await sendText("/status");
  await claw.restart(async () => {
    telegram.actAs("maintainer").send("/pending");
    await expect.poll(() => telegram.listMessages()).toHaveLength(2);
  });
  await sendText("/help");
  expect(telegram.listMessages()).toHaveLength(3);
  expect(listRequests(telegram, "getUpdates").filter(({ status }) => status === 409)).toEqual([]);
});

it("accepts webhook updates only with the secret, and handles each once", async () => {
  const url = "https://claw.example.com/api/telegram/webhook";
  const { claw, telegram, sendText } = await startClawWithTelegram({ env: { TELEGRAM_WEBHOOK_URL: url } });
  const update = telegram.actAs("maintainer").send("/status");
  await claw.waitUntilIdle();
  expect(await telegram.updates.post(update)).toBe(200);
  const otherUpdate = { update_id: 1, message: { ...update.message, message_id: 99 } };
  expect([await telegram.updates.post(otherUpdate, "wrong"), await telegram.updates.post(otherUpdate, "")]).toEqual([
    401, 401,
  ]);
  expect(await telegram.updates.post({ update_id: 2, edited_message: otherUpdate.message })).toBe(200);
  const [help] = await sendText("/start");

  expect(telegram.listMessages()).toHaveLength(2);
  expect(listRequests(telegram, "getUpdates")).toEqual([]);
  const menu = telegram.state.commands.map(({ command }) => command);
  expect(menu).toEqual(expect.arrayContaining(["triage", "fix", "approve", "cancel", "history", "repo"]));
  for (const command of menu) expect(help.text).toContain(`/${command}`);
});

it("completes an approval against the independent emulator telegram-test-api", async () => {
  const server: any = new TelegramServer({ host: "127.0.0.1" });
  // The constructor replaces port 0 with its default port.
  server.config.port = 0;
  await server.start();
  onTestFinished(() => server.stop());
  server.config.apiURL = `http://127.0.0.1:${server.server.address().port}`;
  const token = "123:token-for-the-test";
  const env = { TELEGRAM_BOT_TOKEN: token, TELEGRAM_API_URL: server.config.apiURL, TELEGRAM_USERS: "42=maintainer" };
  const claw = await startClaw({ issues: DUPLICATE_ISSUES, env });
  await claw.waitUntilIdle();
  const client = server.getClient(token, { userId: 42, chatId: 42 });
  const findBotMessage = (text: string) =>
    server.storage.botMessages.findLast(({ message }) => message.text.includes(text));
  const waitForBotMessage = (text: string) => expect.poll(() => findBotMessage(text)).toBeDefined();

  await client.sendCommand(client.makeCommand("/repo acme/widgets"));
  await waitForBotMessage("You are working on");
  await client.sendCommand(client.makeCommand("/triage #12 #15"));
  await waitForBotMessage("Claw will");
  const [approve] = findBotMessage("Claw will").message.reply_markup.inline_keyboard.at(-1);
  await client.sendCallback(client.makeCallbackQuery(approve.callback_data));
  await expect.poll(() => findBotMessage("Claw will").message.text).toContain("1 of 1 action done.");
  expect(claw.repo.getIssue(15).state).toBe("closed");
});
