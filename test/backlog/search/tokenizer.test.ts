import { expect, test } from "vitest";
import { hashText, tokenizeText } from "../../../src/backlog/search/index/tokenizer.ts";

test("distinguishes two words with the same hash", () => {
  expect(hashText("dipozving")).toBe(hashText("puzraging"));
  const [first, second] = tokenizeText("dipozving puzraging");
  expect(second).not.toEqual(first);
});
