// Input that exceeds a documented limit is rejected before any download or model call.
import { expect, it } from "vitest";
import { parseButtons, parseHtml } from "../../../fakes/telegram/validation.ts";
import { renderApprovalCard } from "../../../src/channels/telegram/cards.ts";
import { renderHtmlPages } from "../../../src/channels/telegram/html.ts";
import { PATHOLOGICAL_MARKDOWN } from "../../markdown/arbitraries.ts";
import { startClawWithTelegram } from "./support.ts";

const MB = 1024 * 1024;

it("rejects a recording, a draft, an update and a link statement that exceed their limits", async () => {
  const { claw, telegram, sendText, sendVoiceNote } = await startClawWithTelegram({
    env: { TELEGRAM_WEBHOOK_URL: "https://claw.example.com/api/telegram/webhook" },
  });
  const countRequests = (pathFragment: string) =>
    telegram.requests.filter(({ path }) => path.includes(pathFragment)).length;

  expect((await sendVoiceNote(Buffer.alloc(20 * MB)))[0].text).toContain("over 20 MB");
  expect(countRequests("getFile")).toBe(0);
  // Without `file_size`, the limit is enforced by `getFile`, whose error is not retried.
  const [unknownSizeReply] = await sendVoiceNote("", { extra: { voice: { file_id: "file_0" } } });
  expect(unknownSizeReply?.text).toContain("file is too big");
  expect([countRequests("getFile"), countRequests("/file/"), claw.model.requests]).toEqual([1, 0, []]);

  expect((await sendVoiceNote("a".repeat(15_001)))[0].text).toContain("too long for a task");
  expect((await sendVoiceNote("a".repeat(15_000))).at(-1).buttons).toHaveLength(3);

  const message = { message_id: 99, date: 1, chat: { id: 5 }, from: { id: 5 }, text: "a".repeat(MB) };
  expect(await telegram.updates.post({ update_id: 1, message })).toBe(413);

  const [instructions] = await sendText("/link admin", { as: "phone" });
  const key = `telegram-offer:${telegram.actAs("phone").id}:admin`;
  const ttlSeconds = await claw.services.redis.ttl(key);
  expect(ttlSeconds > 0 && ttlSeconds <= 15 * 60).toBe(true);
  await claw.services.redis.expire(key, 0);
  const statement = /^\/claw link .*/m.exec(instructions.text)[0];
  expect(await claw.postComment(12, statement, "admin")).toEqual([expect.stringContaining("within 15 minutes")]);
  expect(await claw.services.runs.list()).toEqual([]);
});

function renderTestCard({ itemCount = 1, ...content }) {
  const actions = Array.from({ length: itemCount }, (_, index) => ({ kind: "reopen", number: index + 1, comment: "" }));
  const proposal: any = {
    ...{ id: "p222222222", runId: "r222222222", repoId: 1, repoName: "acme/widgets", title: "Reopen", evidence: "" },
    ...{ actions, spent: "nothing", lifetimeMs: 1000, status: "pending", outcomes: {}, ...content },
  };
  const { parts } = renderApprovalCard(proposal, [], "https://github.com/acme/widgets");
  return {
    text: parts.map(({ html }) => parseHtml(html)).join(""),
    buttons: parseButtons({ inline_keyboard: parts.at(-1).buttons }),
    file: parts[0].file,
  };
}

it("renders a toggle for up to 96 items, and lists every action beyond that", () => {
  expect(renderTestCard({ itemCount: 96 }).buttons).toHaveLength(98);
  const { text, buttons } = renderTestCard({ itemCount: 97 });
  expect([buttons.length, text.match(/Reopen #/g).length]).toEqual([2, 97]);
  expect(text).toContain("except #N");
});

it("attaches a diff over 1,500 characters, and truncates evidence at 6,000", () => {
  expect(renderTestCard({ diff: "+".repeat(1500) }).file).toBeUndefined();
  expect(renderTestCard({ diff: "+".repeat(1501) }).file.text).toHaveLength(1501);
  expect(renderTestCard({ evidence: "word ".repeat(1200) }).text).not.toContain("Shortened");
  expect(renderTestCard({ evidence: "word ".repeat(1201) }).text).toContain("Shortened");
});

it("renders pathological Markdown as a code block", () => {
  const pages = renderHtmlPages(PATHOLOGICAL_MARKDOWN["nested quotes"]);
  expect(pages.map((html) => html.startsWith("<pre>"))).toEqual(Array(15).fill(true));
});
