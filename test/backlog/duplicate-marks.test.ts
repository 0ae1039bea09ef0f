import { expect, test } from "vitest";
import { parseDuplicateMark } from "../../src/backlog/duplicate-marks.ts";

const ISSUE_URL = "https://github.com/Acme/widgets/issues/12";

test.each([
  "Duplicate of #12",
  "dup of #12.",
  "Dupe of #12, closing",
  "Duplicates #12",
  "Duplicate: #12",
  "**Duplicate** of #12",
  "_Duplicate of #12_",
  "/duplicate #12",
  "Duplicate of issue #12",
  "Duplicate of GH-12",
  "Duplicate of acme/widgets#12",
  `Duplicate of ${ISSUE_URL}#issuecomment-3`,
  `Duplicate of [the crash report](${ISSUE_URL})`,
  "Thanks! I can't reproduce it, but this looks like a duplicate of #12. Can you follow up there?",
  "> Is it a duplicate of #3?\r\n\r\nClosing as a duplicate of #12",
  "It is not a duplicate of #3. It is a dup of #12",
])("parses %j as a mark", (comment) => {
  expect(parseDuplicateMark(comment, "acme/widgets")).toBe(12);
});

test.each([
  "Not a duplicate of #12",
  "I don't think that this is a dup of #12",
  "Duplicate of #12?",
  "Possible duplicate of #12",
  "#15 is a duplicate of #12",
  "> Duplicate of #12",
  "Write `Duplicate of #12`",
  "```\nDuplicate of #12\n```",
  "<!-- Duplicate of #12 -->",
  "Duplicate of acme/gadgets#12",
  "Duplicate of https://github.com/acme/gadgets/issues/12",
  "The theme duplicates #12ab3f",
  "Deduplicate #12",
])("finds no mark in %j", (comment) => {
  expect(parseDuplicateMark(comment, "acme/widgets")).toBeNull();
});
