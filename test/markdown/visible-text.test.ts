import * as fc from "fast-check";
import { visit } from "unist-util-visit";
import { expect, it } from "vitest";
import { parseMarkdown } from "../../src/markdown/parse.ts";
import { extractVisibleText } from "../../src/markdown/visible-text.ts";
import { FUZZ_OPTIONS, markdownArbitrary, PATHOLOGICAL_MARKDOWN } from "./arbitraries.ts";

it.each([
  "a <!-- HIDDEN --> b",
  "a\n\n<!--\n\nHIDDEN\n\n-->\nb",
  "a\n\n<!-- HIDDEN",
  "a\n\n<div><!--\n\nHIDDEN",
  "> a\n> <!-- one\n> HIDDEN -->",
  "a\n\n[//]: # (HIDDEN)",
  "[a]\n\n[a]: https://e.test 'HIDDEN'\n[a]: https://HIDDEN",
  "a\n\n[^unused]: HIDDEN",
  "a ![HIDDEN](https://e.test/i.png 'HIDDEN')",
  "[![HIDDEN][i]](https://e.test 'HIDDEN') a\n\n[i]: https://e.test",
  "a [](https://e.test/HIDDEN)",
  'a <img alt="> HIDDEN" src="https://e.test/i.png">',
  "a <?HIDDEN?> <do HIDDEN things>",
  "```sh HIDDEN\na\n```",
  "| a |\n|---|\n| b | HIDDEN |",
  "\u200B```\n\n<!-- HIDDEN -->\n\na",
])("removes the hidden text in %j", (markdown) => {
  expect(extractVisibleText(markdown)).toContain("a");
  expect(extractVisibleText(markdown)).not.toContain("HIDDEN");
});

it("removes invisible characters, but not the joiners in emoji and Persian", () => {
  expect(extractVisibleText("a\u200B\u{E0041}\u202E&#xE0042;b 👩‍💻 ❤️ می‌روم")).toBe("ab 👩‍💻 ❤️ می‌روم");
});

it("leaves visible text unchanged", () => {
  const markdown =
    "* a  &amp; `<!-- b -->`\r\n\r\n```sh\r\ncat <<E\n<!-- c -->\n[d]: e\n\t![f](g) \nE\n```\n<details>\n";
  expect(extractVisibleText(markdown)).toBe(markdown);
});

it("preserves every code block in any text", () => {
  const property = fc.property(markdownArbitrary, (text) => {
    fc.pre(!/<!--|\[\^|[\u200B\u202E]/.test(text));
    visit(parseMarkdown(text), "code", ({ value }) => {
      for (const line of value.split(/\r?\n/)) expect(extractVisibleText(text)).toContain(line.trim());
    });
  });
  return fc.assert(property, FUZZ_OPTIONS);
});

it.each(Object.entries(PATHOLOGICAL_MARKDOWN))("removes hidden text from unparsable input: %s", (_name, text) => {
  expect(extractVisibleText(`<!-- HIDDEN -->![HIDDEN](a "HIDDEN")\n\n[b]: # (HIDDEN)\n\n${text}`)).not.toContain(
    "HIDDEN",
  );
});
