import * as fc from "fast-check";
import { expect, it } from "vitest";
import { z } from "zod";
import { parseSettings, settingsSchema } from "../../src/config/settings.ts";
import { UserError } from "../../src/lib/user-error.ts";
import { FUZZ_OPTIONS } from "../markdown/arbitraries.ts";
import { createYamlArbitrary } from "./arbitraries.ts";

it.each([undefined, "", "# Nothing yet\n", "---\n", "network:\nbudget:\n  run:\n"])(
  "returns the defaults for %j",
  (text) => {
    expect(parseSettings(text)).toMatchObject({
      network: [],
      approval_days: 7,
      labels: {},
      allowed_labels: [],
      budget: {
        run: { steps: 200, minutes: 60, tokens: 5_000_000 },
        day: { steps: 3_000, minutes: 600, tokens: 50_000_000 },
      },
    });
  },
);

it("reads a file saved on Windows", () => {
  const text =
    'test: |\n  make\n  make check\n  #1 is slow\ninbox: "#12"\nnetwork: [API.example.com]\nbudget:\n  run: {steps: 5}';
  expect(parseSettings(`\uFEFF${text.replaceAll("\n", "\r\n")}`)).toMatchObject({
    test: "make\nmake check\n#1 is slow",
    inbox: 12,
    network: ["api.example.com"],
    budget: { run: { steps: 5, minutes: 60 } },
  });
});

it("reads text copied from a web page", () => {
  expect(parseSettings("setup:\u00A0npm\u00A0ci").setup).toBe("npm ci");
});

it("strips the /claw prefix from a label's command", () => {
  expect(parseSettings("labels: {a: /claw fix ci, b: similar}").labels).toEqual({ a: "fix ci", b: "similar" });
});

const nestedAliases = [..."bcdefgh"]
  .map((name, index) => `${name}: &${name} [${`*${"abcdefg"[index]},`.repeat(6)}]`)
  .join("\n");

it.each([
  ["tets: make", "`tets` is not a known key. Did you mean `test`?"],
  ["netwrok:", "Did you mean `network`?"],
  ["budget: {run: {step: 1}}", "`budget.run.step` is not a known key. Did you mean `steps`?"],
  ["budget: {steps: 1}", "Use `run` or `day`."],
  ["approval_days: 0", "`approval_days` must be more than 0, not `0`."],
  ["network: [https://a.test]", "`network[0]` must be a host name"],
  ["network: ['*']", "must be a host name"],
  ["network: a.test", "must be a list"],
  ['approval_days: "3"', "Leave out the quotes."],
  ["```yaml\ntest: a\n```", "Line 1: remove the Markdown fence"],
  ["test: true", "Put it in quotes."],
  ["compliance: {audit: no}", "`compliance.audit` must be `true`, `false` or a shell command"],
  ["compliance: {sbom: 'true'}", "`compliance.sbom` must be `true`, `false` or a shell command"],
  [Buffer.from("test: make", "utf16le").toString(), "Save it as UTF-8."],
  ["labels: {bug: }", "`labels.bug` must be text, not empty."],
  ["- a", "The file must be a map"],
  ["\ninbox: #12", 'Line 2: YAML reads an unquoted `#12` as a comment. Quote it: `"#12"`.'],
  ["test: a\ntest: b", "Line 2: Map keys must be unique."],
  ["test: a\n---\ntest: b", "Line 2: a second `---`"],
  ["test: ! grep TODO", "as a tag"],
  ["network:\n  - *.a.test", "Line 2: YAML reads a value that starts with `*` as an alias"],
  ["a: &a [*a]", "an alias contains itself"],
  [`a: &a [x]\n${nestedAliases}`, "aliases more than 50 times"],
  ["[".repeat(60_000), "nested more than 20 levels"],
  ["- ".repeat(30_000), "nested more than 20 levels"],
  ["a: b\n".repeat(12_000), "more than 2,000 entries"],
  ["#".repeat(1_000_000), "longer than 64,000 characters"],
])("rejects invalid settings %#", (text, expectedMessage) => {
  expect(() => parseSettings(text)).toThrow(UserError);
  expect(() => parseSettings(text)).toThrow(expectedMessage);
});

it("returns settings or throws a UserError for any text", () => {
  const property = fc.property(createYamlArbitrary(["test", "inbox", "labels", "network", "budget"]), (text) => {
    try {
      return parseSettings(text).approval_days === 7;
    } catch (error) {
      return error instanceof UserError;
    }
  });
  return fc.assert(property, FUZZ_OPTIONS);
});

it("describes every key for editors and the manual", () => {
  const listUndescribedKeys = ({ properties = {} }) =>
    Object.entries(properties).flatMap(([key, value]) => (value.description ? listUndescribedKeys(value) : [key]));
  const schema = z.toJSONSchema(settingsSchema, { io: "input" });
  expect(schema.properties.budget.properties.run.properties).toHaveProperty("steps");
  expect(listUndescribedKeys(schema)).toEqual([]);
});
