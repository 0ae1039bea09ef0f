import * as fc from "fast-check";

const MARKDOWN_TOKENS = [
  ..."*_~`[]()<>!#@&|\\-:/ \t\n".split(""),
  ...["\n\n", "\r\n", "**", "``", "```", "~~~", "> ", "- ", "1. ", "    ", "---", "| a | b |\n|-|-|\n", "word", "é"],
  ...["@ada", "&#64;ada", "fixes", "fi", "xes", " #12", "&#35;12", "Duplicate of", "o/r#3", "GH-4", "/claw approve"],
  ...["<!--", "-->", "<!-- x -->", "<img src=x>", "<details>", "![a](https://e.test/i.png)", "[a](https://e.test)"],
  ...["[r]", "[r]: https://e.test\n", "[^n]", "[^n]: note\n", "https://e.test/", "www.e.test", "\u202E", "\u200B"],
];

/** Generates Markdown in which every kind of markup can be adjacent to every other. */
export const markdownArbitrary = fc
  .array(fc.constantFrom(...MARKDOWN_TOKENS), { maxLength: 24, size: "max" })
  .map((tokens) => tokens.join(""));

export const FUZZ_OPTIONS = { seed: 1, numRuns: 150 };

/** Inputs that take the Markdown parser from seconds to hours, or overflow its stack. */
export const PATHOLOGICAL_MARKDOWN = {
  "nested quotes": ">".repeat(60_000),
  "nested lists": `${"- ".repeat(30_000)}a`,
  brackets: `${"[".repeat(30_000)}a${"]".repeat(30_000)}`,
  emphasis: `${"*".repeat(30_000)}a${"*".repeat(30_000)}`,
  "lazy lines": `> a\n${"b\n".repeat(14_000)}`,
  underlines: "a\n=\n".repeat(7_000),
  "open comments": "a <!-- ".repeat(9_000),
  "a ragged table": `${"a|".repeat(5_000)}\n${"-|".repeat(5_000)}\n${"a\n".repeat(2_000)}`,
};
