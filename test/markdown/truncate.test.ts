import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { parseMarkdown } from "../../src/markdown/parse.ts";
import { truncateMarkdown, truncateMiddle } from "../../src/markdown/truncate.ts";
import { FUZZ_OPTIONS, PATHOLOGICAL_MARKDOWN } from "./arbitraries.ts";

const NOTICE = "\n\n_Shortened: the rest did not fit._";

describe("truncateMarkdown", () => {
  it("leaves text within the limit unchanged", () => {
    expect(truncateMarkdown("```\nopen", 8)).toBe("```\nopen");
  });

  it("closes the fence and the details of a 300 KB diff", () => {
    const diff = "+  const answer = compute(question);\n".repeat(9_000);
    const truncated = truncateMarkdown(
      `<details>\n<summary>Diff</summary>\n\n\`\`\`\`diff\n${diff}\`\`\`\`\n\n</details>`,
      65_536,
    );
    expect(truncated.length).toBeGreaterThan(64_000);
    expect(truncated.length).toBeLessThanOrEqual(65_536);
    expect(truncated.endsWith(`compute(question);\n\`\`\`\`\n\n</details>${NOTICE}`)).toBe(true);
  });

  it("truncates a table between rows", () => {
    expect(truncateMarkdown(`| a | b |\n|-|-|\n${"| 1 | 2 |\n".repeat(50)}`, 78)).toBe(
      `| a | b |\n|-|-|\n| 1 | 2 |\n| 1 | 2 |${NOTICE}`,
    );
  });

  it("truncates a long line between words, and never inside a code span with a mention", () => {
    expect(truncateMarkdown("word ".repeat(1_000), 300)).toMatch(/^(word ){40,}word\n\n_Short/);
    expect(truncateMarkdown(`see \`@ada ${"word ".repeat(1_000)}\``, 300)).toBe(`see${NOTICE}`);
  });

  it("respects any limit and puts the notice outside all markup", () => {
    const blockArbitrary = fc.constantFrom(
      "Some **words** here.",
      "```js\na\n\nb\n```",
      "~~~~\n```\n<details>\n~~~~",
      "- item\n\n  ```\n  a\n  b\n  ```",
      "> ```\n> a\n> b\n> ```",
      "<details>\n<summary>S</summary>\n\na\n\n</details>",
      "<!--\na\n\nb\n-->",
    );
    const property = fc.property(
      fc.array(blockArbitrary, { minLength: 20, maxLength: 20 }),
      fc.nat(300),
      (blocks, maxLength) => {
        const truncated = truncateMarkdown(blocks.join("\n\n"), maxLength);
        expect(truncated.length).toBeLessThanOrEqual(maxLength);
        fc.pre(maxLength > 60);
        const { children } = parseMarkdown(truncated);
        expect(children.at(-1).children[0].type).toBe("emphasis");
        const html = children.map((node) => (node.type === "html" ? node.value : "")).join("");
        expect(html.split("<details>").length).toBe(html.split("</details>").length);
      },
    );
    return fc.assert(property, { ...FUZZ_OPTIONS, numRuns: 80 });
  });

  it.each(Object.entries(PATHOLOGICAL_MARKDOWN))("truncates %s", (_name, text) => {
    expect(truncateMarkdown(text.repeat(6), 20_000).length).toBeLessThanOrEqual(20_000);
  });
});

describe("truncateMiddle", () => {
  it("keeps the start and the end", () => {
    expect(truncateMiddle(`start${"-".repeat(99)}final`, 15)).toBe("start\n[…]\nfinal");
  });

  it("respects any limit without splitting a character", () => {
    const property = fc.property(fc.string({ unit: "grapheme", size: "medium" }), fc.nat(40), (text, maxLength) => {
      expect(truncateMiddle(text, maxLength).length).toBeLessThanOrEqual(maxLength);
      expect(truncateMiddle(text, maxLength).isWellFormed()).toBe(true);
    });
    return fc.assert(property, FUZZ_OPTIONS);
  });
});
