import { expect, it } from "vitest";
import { parseRejection, parseSelection } from "../../src/commands/selection.ts";

const ID = "p23456789b";

const parseApproval = (args: string) => parseSelection({ text: `approve ${args}`, args }, "acme/widgets", "approved");

it.each([
  ["", [], []],
  [`${ID.toUpperCase()}, thanks!`, [ID], []],
  [`${ID} except #3 and #4`, [ID], [3, 4]],
  [`${ID} except\n- #3\n- #4\n\nThanks`, [ID], [3, 4]],
])("parses the selection %j", (args, ids, excludedItems) => {
  expect(parseApproval(args)).toEqual({ ids, excludedItems });
});

it.each([
  ["tomorrow", "is not a proposal's id"],
  [`${ID} except`, "needs the items"],
  [`${ID} except #3-#5`, "takes no range"],
  [`${ID}\nif CI passes`, "reads like a condition"],
  [`${ID}\nPlease keep #3 open`, "reads like a condition"],
])("rejects the ambiguous selection %j", (args, expectedMessage) => {
  expect(() => parseApproval(args)).toThrow(expectedMessage);
});

it.each([
  [`${ID} wrong pair`, [ID], "wrong pair"],
  ["p123 wrong pair", ["p123"], "wrong pair"],
  ["please try again", [], "please try again"],
])("parses the rejection %j", (args, ids, reason) => {
  expect(parseRejection(args)).toEqual({ ids, reason });
});
