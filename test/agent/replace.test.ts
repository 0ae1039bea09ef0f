import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { replaceText } from "../../src/agent/tools/replace.ts";

const applyEdit = (file: string, old: string, replacement: string, all = false) =>
  replaceText(Buffer.from(file, "latin1"), { old, new: replacement, all }).content.toString("latin1");

describe("replaceText", () => {
  it.each([
    ["CRLF", "a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc\r\n"],
    ["mixed line endings", "a\nb\r\nc\n", "b", "x\ny", "a\nx\r\ny\r\nc\n"],
    ["no last line ending", "a\r\nb", "b", "b\nc", "a\r\nb\r\nc"],
    ["a byte order mark", "\xEF\xBB\xBFa\n", "a", "b", "\xEF\xBB\xBFb\n"],
    ["bytes that are not UTF-8", "caf\xE9 = 1\n", "= 1", "= 2", "caf\xE9 = 2\n"],
    ["dollar signs", "a\n", "a", "$& $1 $$", "$& $1 $$\n"],
    ["UTF-8", "caf\xC3\xA9\n", "é", "è", "caf\xC3\xA8\n"],
  ])("preserves %s", (_, file, old, replacement, expected) => {
    expect(applyEdit(file, old, replacement)).toBe(expected);
  });

  it("replaces every occurrence if `all` is set", () => {
    expect(applyEdit("a\r\nb\r\na\r\n", "a\n", "", true)).toBe("b\r\n");
  });

  it.each([
    ["a\nb\na\n", "a", "more than once (line 1, 3)"],
    ["aaa", "aa", "more than once"],
    ["a\n\tb();\n", "  b();", "line 2 starts text that differs only in spaces or tabs"],
    ["a\n", "z", "Read the file again"],
    ["caf\xE9\n", "caf\uFFFD", "not UTF-8"],
    ["a\n", "", "is empty"],
    ["new\n", "new", "the same"],
  ])("throws a hint for file %j and old text %j", (file, old, expectedHint) => {
    expect(() => applyEdit(file, old, "new")).toThrow(expectedHint);
  });

  it("changes no byte outside the match", async () => {
    const bytes = fc.array(fc.constantFrom("a", "\r", "\n", "\r\n", "\xFF", "\xC3")).map((parts) => parts.join(""));
    await fc.assert(
      fc.property(bytes, bytes, (before, after) => {
        expect(applyEdit(`${before}OLD${after}`, "OLD", "NEW")).toBe(`${before}NEW${after}`);
      }),
      { seed: 1 },
    );
  });
});
