import { describe, expect, it } from "vitest";
import { parsePackageJson } from "../../../src/coding/project/manifests.ts";
import { formatStageCommand, splitStages } from "../../../src/coding/verification/split-stages.ts";
import { findTestRunner } from "../../../src/coding/verification/test-runners.ts";

describe("splitStages", () => {
  it.each<[string, Record<string, string>, string[]]>([
    ["npm test", { test: "xo && ava && tsd" }, ["lint xo", "test ava", "lint tsd"]],
    [
      "npm test",
      { pretest: "npm run lint", lint: "eslint .", test: "tsc && nyc mocha" },
      ["lint eslint .", "build tsc", "test nyc mocha"],
    ],
    [
      "yarn test",
      { test: "run-s test:*", "test:unit": "jest", "test:types": "tsc -p ." },
      ["test jest", "lint tsc -p ."],
    ],
    ["cd web && pnpm test && pnpm test", { test: "vitest" }, ["test cd web && vitest"]],
    ["export A=1 && pytest a && pytest b", {}, ["test export A=1 && pytest a", "test export A=1 && pytest b"]],
    ["npm test", { test: "a && b || c" }, ["test a && b || c"]],
    ["npm test -- --grep a", { test: "xo && mocha" }, ["lint xo", "test mocha --grep a"]],
    ["npm test --workspaces", { test: "mocha" }, ["test npm test --workspaces"]],
    ["yarn test --ci", { test: "jest" }, ["test jest --ci"]],
    ["nyc --all npm test", { test: "mocha test/" }, ["test nyc --all mocha test/"]],
    ["nyc npm test", { test: "xo && mocha" }, ["test nyc npm test"]],
    ["npm test", { test: "a $npm_package_name && b" }, ["test npm test"]],
    ["bun test", { test: "xo" }, ["test bun test"]],
    ["npm test", { test: "npm test" }, ["test npm test"]],
  ])("splits %j with the scripts %j", async (command, scripts, expected) => {
    const stages = await splitStages([{ kind: "test", command }], async () =>
      parsePackageJson(JSON.stringify({ scripts })),
    );
    expect(stages.map((stage) => `${stage.kind} ${formatStageCommand(stage)}`)).toEqual(expected);
  });
});

describe("findTestRunner", () => {
  it.each([
    ["A=1 nyc mocha --bail -r test/env.js test/ 'spec/*.js'", "test/a.js", "A=1 nyc mocha -r test/env.js test/a.js"],
    ["mocha test/unit/*.js", "test/browser/a.js", undefined],
    ["mocha test/ test/api/", "test/api/a.js", "mocha test/api/a.js"],
    ["mocha", "test/fixtures/a.js", undefined],
    ["python -m pytest -k fast tests", "tests/test_a b.py", "python -m pytest -k fast 'tests/test_a b.py'"],
    ["go test -race ./...", "pkg/a_test.go", "go test -race ./pkg"],
    ["cargo test --workspace", "core/tests/parse.rs", "cargo test --workspace --test=parse"],
    ["echo mocha", "test/a.js", undefined],
  ])("restricts %j to %j", (command, path, expected) =>
    expect(findTestRunner(command)?.selectTests([path])).toBe(expected),
  );
});
