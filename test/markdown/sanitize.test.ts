import * as fc from "fast-check";
import { visit } from "unist-util-visit";
import { describe, expect, it } from "vitest";
import { parseMarkdown } from "../../src/markdown/parse.ts";
import {
  escapeText,
  formatCode,
  formatCodeBlock,
  formatQuote,
  sanitizeCommitMessage,
  sanitizeMarkdown,
} from "../../src/markdown/sanitize.ts";
import { FUZZ_OPTIONS, markdownArbitrary, PATHOLOGICAL_MARKDOWN } from "./arbitraries.ts";

const CLOSING_REFERENCE = /\b(close[sd]?|fix(e[sd])?|resolve[sd]?|duplicate of):?\s+((\w+\/\w+)?#\d|GH-\d|https:)/i;

/** Lists the content of `markdown` that would be hidden or have a side effect on GitHub. */
function listActiveContent(markdown) {
  const activeContent = [];
  let renderedText = "";
  visit(parseMarkdown(markdown), (node) => {
    if (/html|image|definition|Reference/i.test(node.type)) activeContent.push(node.type);
    if (node.type === "text" && /(^|\W)@[a-z]/i.test(node.value)) activeContent.push("mention");
    if (node.type === "text") renderedText += node.value;
    else if (!["emphasis", "strong", "delete", "link"].includes(node.type)) renderedText += "\n\0";
  });
  if (CLOSING_REFERENCE.test(renderedText)) activeContent.push("closing keyword");
  if (markdown.includes("\u202E")) activeContent.push("bidi");
  return activeContent;
}

const UNSAFE_INPUTS = [
  "cc @ada and @acme/core",
  "&#64;ada",
  "@<!-- -->ada",
  "**a**@ada",
  "Fixes #12",
  "closes: acme/widgets#12",
  "RESOLVED GH-12",
  "fix https://github.com/acme/widgets/issues/12",
  "fixes\n#12",
  "**fixes** #12",
  "fi*xes* #12",
  "fix&#101;s &#35;12",
  "fi\u200Bxes #12",
  "fixes [#12](https://github.com/acme/widgets/issues/12)",
  "Duplicate of #12",
  '<img src="https://e.test/t.png">',
  "https://e.test/<img src=x>",
  "https://e.test/`<img src=x>`",
  "![x](https://e.test/t.png)",
  "![x][r]\n\n[r]: https://e.test/t.png",
  "[//]: # (hidden)",
  "<!-- claw:status -->",
  "``a`b``<!-- -->`<img src=x> @ada`",
  "a\u202Eb",
];

describe.each([escapeText, sanitizeMarkdown, formatQuote].map((sanitize) => [sanitize.name, sanitize]))(
  "%s",
  (_name, sanitize) => {
    it.each(UNSAFE_INPUTS)("neutralizes %j", (text) => {
      expect(listActiveContent(sanitize(text))).toEqual([]);
    });

    it.each(["/claw approve", "ok\n/lgtm", "  /close", "&#47;claw approve"])("leaves no command in %j", (text) => {
      expect(sanitize(text)).not.toMatch(/^\s*\/\w/m);
    });

    it("leaves no active content and does not affect the following text", () => {
      const property = fc.property(markdownArbitrary, (text) => {
        const posted = `${sanitize(text)}\n\nThe end.`;
        expect(listActiveContent(posted)).toEqual([]);
        expect(parseMarkdown(posted).children.at(-1)).toMatchObject({ children: [{ value: "The end." }] });
      });
      return fc.assert(property, FUZZ_OPTIONS);
    });
  },
);

describe("escapeText", () => {
  it("leaves ordinary text unchanged", () => {
    const text = "#12: snake_case & `a<b>` crash (see https://e.test/a_b?c=1&d=2), mail ada@e.test 👩‍💻";
    expect(escapeText(text)).toBe(text);
  });

  it("stays one plain line in a table cell or a list item", () => {
    const property = fc.property(markdownArbitrary, (text) => {
      const [table] = parseMarkdown(`| a | b |\n|-|-|\n| ${escapeText(text)} | end |`).children;
      expect(table.children[1].children).toHaveLength(2);
      const [block] = parseMarkdown(escapeText(text) || "empty").children;
      expect(block.type).toBe("paragraph");
    });
    return fc.assert(property, FUZZ_OPTIONS);
  });

  it("truncates at maxLength without splitting a character", () => {
    expect(escapeText("ab\n😀😀😀", 7)).toBe("ab 😀…");
  });
});

describe("sanitizeMarkdown", () => {
  it("keeps formatting, references and code", () => {
    const text = [
      "## Cause",
      "#12 shows that **bold**, *slanted* and `@inline` text keep snake_case, and [links](https://e.test/a).",
      "- one\n- two",
      "| a | b |\n| - | - |\n| 1 | 2 |",
      "```ts\n@Component() // fixes #12 <!-- x -->\n\t/claw approve  \n```",
    ].join("\n\n");
    expect(sanitizeMarkdown(text)).toBe(text);
  });

  it.each([
    ["a List<String>", "a List&lt;String>"],
    ["a<!-- hidden -->b", "ab"],
    ["![shot](https://e.test/a.png)", "[shot](https://e.test/a.png)"],
    ['[a](https://e.test "hidden") [b](javascript:c)', "[a](https://e.test) b"],
    ["```js\nnever closed", "```js\nnever closed\n```"],
    ["```suggestion\nx\n```", "```\nx\n```"],
  ])("turns %j into %j", (text, expected) => {
    expect(sanitizeMarkdown(text)).toBe(expected);
  });

  it.each(Object.entries(PATHOLOGICAL_MARKDOWN))("shows %s as code instead of parsing them", (_name, text) => {
    expect(sanitizeMarkdown(text)).toBe(formatCodeBlock(text));
  });

  it("still formats a text whose marks are all in a long log", () => {
    const text = `**Log**\n\n${formatCodeBlock("[info] <a> *\n".repeat(2_000))}`;
    expect(sanitizeMarkdown(text)).toBe(text);
  });
});

describe("formatCode and formatCodeBlock", () => {
  const sourceArbitrary = markdownArbitrary
    .map((text) => text.replaceAll("\u202E", "").replaceAll("\r", ""))
    .filter(Boolean);

  it("preserve any text exactly", () => {
    const property = fc.property(sourceArbitrary, (text) => {
      expect(parseMarkdown(formatCodeBlock(text, "diff")).children).toMatchObject([{ value: text.replace(/\n$/, "") }]);
      expect(parseMarkdown(`a ${formatCode(text)}`).children[0].children[1].value).toBe(text.replace(/\n+/g, " "));
    });
    return fc.assert(property, FUZZ_OPTIONS);
  });

  it("escape a bidi control character", () => {
    expect(formatCodeBlock("a\u202Eb", "js\n@ada")).toBe("```\na\\u{202E}b\n```");
  });
});

describe("sanitizeCommitMessage", () => {
  it("keeps an ordinary message", () => {
    const message =
      "fix(parser): keep <T> and *stars*\n\nSee #12 and acme/fixtures#3.\nNote: /usr/bin is not searched.";
    expect(sanitizeCommitMessage(message)).toBe(message);
  });

  it.each([
    ["Fixes #12, closes: a/b#3", "Fixes issue #12, closes issue: a/b#3"],
    ["Resolves https://github.com/a/b/issues/1", "Resolves issue https://github.com/a/b/issues/1"],
    ["a [skip ci] [CI Skip] [no ci] [skip actions]", "a (skip ci) (CI Skip) (no ci) (skip actions)"],
    ["a\r\n\r\nCo-authored-by: Ada\rskip-checks: true", "a\n\nCo-authored-by - Ada\nskip-checks - true"],
    ["a\0\u202E [skip\u200B ci]", "a (skip ci)"],
    ["/lgtm @ada", "/\u200Blgtm @\u200Bada"],
  ])("turns %j into %j", (text, expected) => {
    expect(sanitizeCommitMessage(text)).toBe(expected);
  });

  it("never closes an item", () => {
    const property = fc.property(markdownArbitrary, (text) => !CLOSING_REFERENCE.test(sanitizeCommitMessage(text)));
    return fc.assert(property, FUZZ_OPTIONS);
  });
});
