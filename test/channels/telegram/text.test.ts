import * as fc from "fast-check";
import { expect, it } from "vitest";
import { parseButtons, parseHtml, parseText } from "../../../fakes/telegram/validation.ts";
import { renderApprovalCard } from "../../../src/channels/telegram/cards.ts";
import { parseMessage } from "../../../src/channels/telegram/command-parser.ts";
import { renderHtmlPages, renderPlainText } from "../../../src/channels/telegram/html.ts";
import { updateSchema } from "../../../src/channels/telegram/update.ts";
import { escapeText, formatCodeBlock } from "../../../src/markdown/sanitize.ts";

const REPO_URL = "https://github.com/acme/widgets";

it.each([
  ["### Title\n\n**b** _i_ ~~s~~ `<c>`", "<b>Title</b>\n\n<b>b</b> <i>i</i> <s>s</s> <code>&lt;c&gt;</code>"],
  ["- a\n  - b\n\n3. c", "• a\n   • b\n\n3. c"],
  ["> a\n> > b", "<blockquote>a\n\nb</blockquote>"],
  ["```diff\n-a & b\n```", '<pre><code class="language-diff">-a &amp; b</code></pre>'],
  ["see #12, `#13` and a/b#14", `see <a href="${REPO_URL}/issues/12">#12</a>, <code>#13</code> and a/b#14`],
  ['[a](https://x.example/?q=") [b](tg://user?id=1)', '<a href="https://x.example/?q=&quot;">a</a> b'],
  ["<details><summary>Diff</summary>\n\nx <T>\n\n</details>", "Diff\n\nx &lt;T&gt;"],
  ["| a | b |\n|-|-|\n| 1 | 2 |", "a · b\n1 · 2"],
  ["tap /unlink in /usr/lib", "tap /\u200Bunlink in /usr/lib"],
])("renders %j as Telegram HTML", (markdown, html) => expect(renderHtmlPages(markdown, REPO_URL)).toEqual([html]));

it.each(["&".repeat(8000), "a🙂".repeat(3000), "#12,".repeat(1500)])(
  "paginates long text without loss (%#)",
  (text) => {
    for (const markdown of [escapeText(text), formatCodeBlock(text)]) {
      expect(
        renderHtmlPages(markdown, REPO_URL)
          .map((html) => parseText(html, "HTML", "text"))
          .join(""),
      ).toBe(text);
    }
  },
);

it("paginates any Markdown into valid messages without losing text", async () => {
  const tokens = "**,_,~~,`,```,\n,\n\n,> ,- ,1. ,# ,#1,[,](https://a.example),<,>,&,<b>,|,|-|, ,word,🙂,\uD83D".split(
    ",",
  );
  const markdown = fc.array(fc.constantFrom(...tokens), { maxLength: 60 }).map((parts) => parts.join(""));
  const stripWhitespace = (text: string) => text.toWellFormed().replace(/\s/g, "");
  await fc.assert(
    fc.property(markdown, fc.integer({ min: 4, max: 80 }), (text, maxLength) => {
      const pages = renderHtmlPages(text, REPO_URL, maxLength).map((html) => parseText(html, "HTML", "text"));
      expect(pages.filter((page) => page.length > maxLength)).toEqual([]);
      expect(stripWhitespace(pages.join(""))).toBe(stripWhitespace(renderPlainText(text)));
    }),
    { seed: 7, numRuns: 200 },
  );
});

it("never truncates a command that awaits consent, and keeps the body pages after a decision", () => {
  const command = `${"echo '<a> & b'; ".repeat(1500)}rm -rf build`;
  const proposal: any = {
    ...{ id: "p222222222", runId: "r222222222", repoId: 1, repoName: "acme/widgets", title: "Run a command" },
    ...{ actions: [{ kind: "consent", markdown: "Run this" }], evidence: formatCodeBlock(command, "sh") },
    ...{ spent: "nothing", lifetimeMs: 1000, status: "pending", outcomes: {} },
  };
  const { parts } = renderApprovalCard(proposal, [], REPO_URL);
  for (const { html } of parts) parseText(html, "HTML", "text");
  expect(parts.map(({ html }) => parseHtml(html)).join("")).toContain(command);
  expect(parseButtons({ inline_keyboard: parts.at(-1).buttons })).toHaveLength(2);

  const outcomes = { 0: { status: "done", markdown: escapeText(command) } };
  const decided = renderApprovalCard({ ...proposal, status: "applied", outcomes }, [], REPO_URL).parts;
  expect(decided.slice(0, -1)).toEqual(parts.slice(0, -1));
  parseText(decided.at(-1).html, "HTML", "text");
});

it("does not treat a message in a forum topic as a reply", () => {
  const message = { message_id: 9, date: 0, chat: { id: -5 }, from: { id: 1 }, text: "fix it" };
  const parseReplyParent = (reply_to_message: object) =>
    updateSchema.parse({ update_id: 1, message: { ...message, reply_to_message } }).message.reply_to_message;
  expect(parseReplyParent({ message_id: 7, forum_topic_created: { name: "Bugs" } })).toBeUndefined();
  expect(parseReplyParent({ message_id: 8 })).toEqual({ message_id: 8 });
});

const COMMANDS = [{ name: "fix" }, { name: "fix ci" }, { name: "stop" }, { name: "triage", usage: "[#N… or FILE]" }];

it.each([
  ["fix it", { args: "fix it" }],
  ["#12: fix it", { args: "fix it", number: 12 }],
  ["/usr/bin is wrong", { args: "/usr/bin is wrong" }],
  ["/Fix #12 gently\nplease", { name: "fix", args: "gently\nplease", number: 12 }],
  ["/fix the bug of #12", { name: "fix", args: "the bug of #12" }],
  ["/fix_ci@claw_bot #7", { name: "fix ci", args: "", number: 7, botUsername: "claw_bot" }],
  ["/claw fix ci #7", { name: "fix ci", args: "", number: 7 }],
  ["/cancel #12", { name: "stop", args: "", number: 12 }],
  ["/triage #12 #15", { name: "triage", args: "#12 #15" }],
  ["#9 /triage #12", { name: "triage", args: "#12", number: 9 }],
  ["/stop.", { name: "stop", args: "" }],
  ["/claw: stop, please", { name: "stop", args: "please" }],
  ["/cancel #12.", { name: "stop", args: "", number: 12 }],
  ["/fix#12", { name: "fix", args: "", number: 12 }],
  ["/fix-ci", { name: "fix-ci", args: "" }],
  ["/claw.yml is wrong", { args: "/claw.yml is wrong" }],
  ["/claw", { name: "help", args: "" }],
])("parses %j", (text, expected) => expect(parseMessage(text, COMMANDS)).toEqual(expected));
