import { expect, it } from "vitest";
import { runWithCpuLimit } from "../../src/lib/cpu-limit.ts";
import { parseMarkdown } from "../../src/markdown/parse.ts";

it("returns the result or rethrows the error of a computation within the limit", () => {
  expect(runWithCpuLimit(1000, () => 42)).toBe(42);
  expect(() => runWithCpuLimit(1000, () => JSON.parse("{"))).toThrow(SyntaxError);
});

it("interrupts a regular expression that backtracks exponentially", () => {
  expect(runWithCpuLimit(20, () => /^(a+)+$/.test(`${"a".repeat(100)}!`))).toBeUndefined();
});

it("rejects a URL with enough punctuation to take quadratic time", () => {
  expect(parseMarkdown(`https://example.com/${".".repeat(60_000)}a\n/claw help`)).toBeUndefined();
  expect(parseMarkdown("https://example.com/...a")?.children).toHaveLength(1);
});
