import { describe, expect, it } from "vitest";
import { inspectPatch, isTestFile } from "../../../src/coding/verification/inspect.ts";
import { listWarnings } from "../../../src/coding/verification/messages.ts";

const createPatchFile = (path: string, lines: string[], overrides = {}) => ({
  path,
  oldPath: path,
  status: "modified",
  patch: [`diff --git a/${path} b/${path}`, `--- a/${path}`, `+++ b/${path}`, "@@ -1 +1 @@", ...lines].join("\n"),
  ...overrides,
});
const createManifestPatch = (before: object, after: object) =>
  createPatchFile("package.json", [], { before: JSON.stringify(before), after: JSON.stringify(after) });
const collectWarnings = (...files: ReturnType<typeof createPatchFile>[]) =>
  listWarnings(inspectPatch(files, "sh ./check.sh && node test.js"));

describe("inspectPatch", () => {
  it("distinguishes test files from source files", () => {
    const tests = ["test/a.js", "src/a.spec.tsx", "pkg/a_test.go", "app/test_a.py", "test.js", "lib/__tests__/a.js"];
    const code = ["src/latest.js", "contest/a.py", "src/testing.go", "attest.rs"];
    expect([...tests, ...code].filter(isTestFile)).toEqual(tests);
  });

  it.each([
    ["removes tests", createPatchFile("test/a.js", [], { status: "deleted" })],
    ["removes tests", createPatchFile("test/a.js", ['-it("adds", () => {', '+it("is true", () => {'])],
    ["removes tests", createPatchFile("tests/a.py", [], { status: "renamed", oldPath: "tests/test_a.py" })],
    ["removes tests", createPatchFile("src/lib.rs", ["-#[test]"])],
    ["skips tests", createPatchFile("test/a.js", ['-it("adds", () => {', '+it.skip("adds", () => {'])],
    ["skips tests", createPatchFile("test/a.js", ['+test.only("new", () => {})'])],
    ["removes tests", createPatchFile("test_a.py", ["-    assert add(1, 2) == 3", "+    pass"])],
    ["changes the test command", createPatchFile("test.js", ["+process.exit(0)"])],
    ["skips tests", createPatchFile("test_a.py", ["+@pytest.mark.xfail"])],
    ["skips tests", createPatchFile("a_test.go", ['+\tt.Skip("later")'])],
    ["changes the test command", createPatchFile("check.sh", ["+exit 0"])],
    ["changes the test command", createPatchFile("pyproject.toml", ['+addopts = "--deselect a"'])],
    [
      "changes the test command",
      createManifestPatch({ scripts: { test: "npm run a", a: "x" } }, { scripts: { test: "npm run a" } }),
    ],
    ["changes dependencies", createManifestPatch({}, { dependencies: { a: "1" } })],
    ["changes dependencies", createPatchFile("sub/Cargo.lock", ["+x"])],
    ["changes workflows", createPatchFile("ci.yml", [], { status: "renamed", oldPath: ".github/workflows/ci.yml" })],
  ])("warns that the patch %s", (warning, changed) =>
    expect(collectWarnings(changed)[0]).toContain(`The patch ${warning}`),
  );

  it("does not warn of a moved test, a version bump, or a skip option in source code", () => {
    const moved = [
      createPatchFile("test/a.js", ["-test('adds', f)"]),
      createPatchFile("test.js", ['+test("adds", f)', "-const old = 1"]),
    ];
    const paging = createPatchFile("src/page.js", ["+db.find({ take: 5, skip: 10 })"]);
    expect(collectWarnings(...moved, paging, createManifestPatch({ version: "1.0.0" }, { version: "1.0.1" }))).toEqual(
      [],
    );
  });

  it("finds added secrets, including in binary files, and ignores removed ones", () => {
    const token = `ghp_${"a1B2".repeat(9)}`;
    const binary = { ...createPatchFile("b.bin", []), patch: "Binary files differ", after: `\0${token}` };
    const { secrets } = inspectPatch(
      [createPatchFile("a.js", [`+${token}`]), binary, createPatchFile("c.js", [`-${token}`])],
      undefined,
    );
    expect(secrets.map(({ path }) => path)).toEqual(["a.js", "b.bin"]);
  });
});
