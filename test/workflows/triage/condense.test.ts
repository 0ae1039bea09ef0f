import { expect, it } from "vitest";
import { condenseLogs } from "../../../src/workflows/triage/judging/condense.ts";
import { createRange } from "./support.ts";

it.each([
  ["Java", (index) => `\tat com.acme.Part${index}.run(Part.java:${index})`],
  ["Python", (index) => `  File "part${index}.py", line ${index}, in run\n    step()`],
  ["Rust", (index) => `  ${index}: acme::part${index}::run\n             at src/part.rs:${index}`],
  ["timestamped", (index) => `2025-01-02T03:04:05Z DEBUG Fetching part${index}`],
])("condenses a %s log, and keeps its ends, its failure and the prose", (_, formatLine) => {
  const lines = createRange(1, 100).map(formatLine).toSpliced(50, 0, "ERROR disk full");
  const condensed = condenseLogs(["It crashes:", ...lines, "Any idea?"].join("\n"));
  expect(condensed).toMatch(/^It crashes:\n.*part1\b.*lines omitted.*disk full.*100.*\nAny idea\?$/is);
  expect(condensed.split("\n").length).toBeLessThan(15);
});

it("leaves source code unchanged", () => {
  const code = ["fn main() {", ...createRange(1, 30).map((index) => `    let x${index} = ${index};`), "}"].join("\n");
  expect(condenseLogs(code)).toBe(code);
});
