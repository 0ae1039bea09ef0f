import { readdirSync } from "node:fs";
import { expect, it } from "vitest";
import { runCli } from "../support/cli.ts";

const validateJobFiles = (...args) => runCli(["job", "validate", ...args]);

it("passes every example without a notice", async () => {
  const paths = readdirSync("jobs").map((name) => `jobs/${name}`);
  const { stdout, exitCode } = await validateJobFiles(...paths);
  expect(stdout.split("\n")).toEqual(paths.map((path) => `${path}: ok`));
  expect(exitCode).toBe(0);
});

it("reports on each file, and fails if one is wrong", async () => {
  const { stdout, exitCode } = await validateJobFiles(
    "--json",
    "missing.md",
    "LICENSE",
    "jobs",
    "jobs/close-duplicates.md",
  );
  expect(JSON.parse(stdout).files).toMatchObject([
    { path: "missing.md", ok: false, problems: [expect.stringContaining("no such file")] },
    { path: "LICENSE", ok: false, problems: [expect.stringContaining("front matter")] },
    { path: "jobs", ok: false, problems: [expect.stringContaining("directory")] },
    { path: "jobs/close-duplicates.md", ok: true, problems: [] },
  ]);
  expect(exitCode).toBe(1);
});
