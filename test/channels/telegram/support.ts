import { type BotMessage, getUserId } from "../../../fakes/telegram/state.ts";
import { startClaw } from "../../support/claw.ts";

export const DUPLICATE_ISSUES = [12, 15, 16].map((number) => ({
  number,
  title: "Crash on start",
  body: "It crashes.",
}));

export function getCallbackData(message: BotMessage, label: string): string {
  const button = message.buttons.find(({ text }) => text.includes(label));
  if (!button) throw new Error(`No button "${label}" on ${JSON.stringify(message)}`);
  return button.callback_data;
}

/** Starts an App with a bot, and links `maintainer` and `linked`. Each returned action resolves once the App is idle. */
export async function startClawWithTelegram({ telegram: telegramOptions, linked = [], env, ...clawOptions }: any = {}) {
  const logins = ["maintainer", ...linked];
  const claw = await startClaw({
    issues: DUPLICATE_ISSUES,
    telegram: { started: logins, ...telegramOptions },
    env: { TELEGRAM_USERS: logins.map((login) => `${getUserId(login)}=${login}`).join(), ...env },
    ...clawOptions,
  });
  const { telegram } = claw;
  await claw.waitUntilIdle();

  /** Calls `sendUpdate` and returns the messages that the bot then adds to the chat. */
  async function collectReplies(sendUpdate: (user: any, options: any) => void, { as = "maintainer", ...options }: any) {
    const chat = options.chat ?? options.replyTo?.chatId ?? as;
    const previousCount = telegram.listMessages(chat).length;
    sendUpdate(telegram.actAs(as), options);
    await claw.waitUntilIdle();
    return telegram.listMessages(chat).slice(previousCount);
  }

  return {
    claw,
    telegram,
    sendText: (text: string, options = {}) =>
      collectReplies((user, sendOptions) => user.send(text, sendOptions), options),
    sendVoiceNote: (transcript: string | Buffer, options = {}) =>
      collectReplies((user, sendOptions) => user.sendVoice(transcript, sendOptions), options),
    /** Resolves to the text of the answer to the callback query. */
    async pressButton(message: BotMessage, label: string, as = "maintainer"): Promise<string> {
      const query = telegram.actAs(as).press(getCallbackData(message, label), message);
      await claw.waitUntilIdle();
      return query.answer?.text;
    },
    /** The newest approval card. */
    findApprovalCard: (chat: string | number = "maintainer") =>
      telegram
        .listMessages(chat)
        .findLast(({ callbackDataHistory }) => callbackDataHistory.some((data) => data.startsWith("approve:"))),
    listClosedNumbers: () =>
      claw.listGatedWrites().flatMap(({ action, number }) => (action === "issue.closed" ? [number] : [])),
  };
}
