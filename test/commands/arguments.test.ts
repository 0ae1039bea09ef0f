import * as fc from "fast-check";
import { expect, it } from "vitest";
import { extractFlag, extractOption, parseItemNumber, splitFirstLine } from "../../src/commands/arguments.ts";
import { UserError } from "../../src/lib/user-error.ts";
import { FUZZ_OPTIONS } from "../markdown/arbitraries.ts";

const MODES = ["plan", "execute", "autonomous"];

it("splits the first line into words", () => {
  expect(splitFirstLine("#1,#2,\u00A0`a1` jobs/a.md. !\nThanks")).toEqual(["#1", "#2", "a1", "jobs/a.md"]);
});

it.each(["#12", "12", "GH-12", "Acme/Widgets#12", "https://github.com/acme/widgets/pull/12/files#diff-1"])(
  "parses %s as an item number",
  (word) => expect(parseItemNumber(word, "acme/widgets")).toBe(12),
);

it.each([
  ["other/repo#12", /another repository/],
  ["https://github.com/other/repo/issues/12", /another repository/],
  ["#0", /not an issue/],
  ["#12a", /`#12a` is not an issue/],
  ["99999999999", /not an issue/],
])("rejects %s", (word, expectedMessage) => {
  expect(() => parseItemNumber(word, "acme/widgets")).toThrow(expectedMessage);
});

it.each(["#1 --mode plan #2", "--mode=plan #1 #2", "#1 #2 —mode Plan.", "#1 –mode “plan” #2"])(
  "extracts the option from %j",
  (args) => {
    expect(extractOption(`${args}\n--mode execute`, "mode", MODES)).toEqual({
      value: "plan",
      rest: "#1 #2\n--mode execute",
    });
  },
);

it("does not extract similar options from task text", () => {
  const args = "the --timer flag and `--tier huge`\n  indented";
  expect(extractOption(args, "tier", ["small", "large"])).toEqual({ value: undefined, rest: args });
});

it.each([
  ["--mode paln", "Did you mean `plan`?"],
  ["#1 --mdoe plan", "Did you mean `--mode`?"],
  ["--mode", "needs a value: `plan`, `execute` or `autonomous`"],
  ["--mode plan --mode execute", "given twice"],
])("rejects %j", (args, expectedMessage) => {
  expect(() => extractOption(args, "mode", MODES)).toThrow(expectedMessage);
});

it("extracts a flag", () => {
  expect(extractFlag("—low-signal.\nThanks", "low-signal")).toEqual({ isPresent: true, rest: "Thanks" });
  expect(extractFlag("now", "low-signal")).toEqual({ isPresent: false, rest: "now" });
  expect(() => extractFlag("--lowsignal", "low-signal")).toThrow("Did you mean `--low-signal`?");
  expect(() => extractFlag("--low-signal=no", "low-signal")).toThrow("takes no value");
});

it("returns a valid choice or throws a UserError for any arguments", async () => {
  const token = fc.constantFrom("--", "—", "mode", "mod", "=", " ", "\n", "plan", "x", ".", "`", "#1");
  const property = fc.property(fc.array(token), (tokens) => {
    try {
      return [undefined, ...MODES].includes(extractOption(tokens.join(""), "mode", MODES).value);
    } catch (error) {
      return error instanceof UserError;
    }
  });
  await fc.assert(property, FUZZ_OPTIONS);
});
