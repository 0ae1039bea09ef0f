import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, it, onTestFinished } from "vitest";
import { isScriptAllowed } from "../../src/config/allowed-commands.ts";
import { parseSettings } from "../../src/config/settings.ts";

const ALLOW_LIST = ["ls *", "npm test", "git log *", "pytest tests/*.py"];

describe("isScriptAllowed", () => {
  it.each([
    "ls",
    "ls -la src/*.ts",
    "  npm   test\n",
    `"npm" 'test'`,
    "npm test 2>&1",
    "ls missing 2>/dev/null || git log -1",
    "ls; ls && npm test | ls\nls",
    "ls 'a; rm $(x) `y`' \"b && c\" d\\;e",
    "ls # ; rm x",
    "pytest tests/*.py",
  ])("allows %j", (script) => expect(isScriptAllowed(script, ALLOW_LIST)).toBe(true));

  it.each([
    ["another command", "rm x", "lsof", "./ls", "npm", "npm test -- -u", "git -c core.pager=x log", "l? x"],
    ["a second command", "ls; rm x", "ls && rm x", "ls || rm x", "ls | sh", "ls |& sh", "ls\nrm x", "ls & rm x"],
    ["a `#` that does not hide a command", "ls a#; rm x", "ls # \\\nrm x", "ls '#'\nrm x"],
    ["a substitution", "ls $(rm x)", "ls `rm x`", 'ls "$(rm x)"', "ls <(rm x)", "ls >(sh)", "ls [$(rm x)]"],
    ["an expansion", "ls $X", "ls $[a]", "ls $((a))", "ls {a,b}", "ls $'\\n'", "ls @(a)", "$X"],
    ["a redirection", "ls > x", "ls >>x", "ls 2>x", "ls <x", "ls <<<x", "ls <<E\n$(rm x)\nE", ">x ls", "ls >&x"],
    ["a redirection that looks harmless", "ls >/dev/null/../x", "ls {fd}>/dev/null", "ls 2>&1x"],
    ["a variable", "PATH=. ls", "LD_PRELOAD=x.so ls", "PATH=.; ls", "env X=1 ls", "export PATH=.; ls"],
    [
      "a construct",
      "(ls)",
      "{ ls; }",
      "ls() { rm x; }; ls",
      "time ls",
      "! ls",
      "coproc ls",
      "ls &",
      "for a; do ls; done",
    ],
    [
      "invalid or ambiguous syntax",
      'ls "a',
      "ls &&",
      "ls )",
      "ls\rrm x",
      "ls\0",
      "npm\u00A0test",
      `ls ${"a ".repeat(9000)}`,
    ],
  ])("denies %s", (_, ...scripts) =>
    expect(scripts.filter((script) => isScriptAllowed(script, ALLOW_LIST))).toEqual([]),
  );

  it("allows no script in which bash runs anything else, or writes a file", async () => {
    const fragments = [
      ..." ;&|<>()'\"`$\\#{}[]!=*\n\t",
      "ok ",
      "ok ",
      " ok",
      "other",
      " other ",
      "2>&1",
      ">/dev/null",
      "$(",
    ];
    const samples = await fc.sample(fc.array(fc.constantFrom(...fragments), { maxLength: 9 }), {
      seed: 7,
      numRuns: 20_000,
    });
    const scripts = samples.map((parts) => `ok ${parts.join("")}`);
    const allowed = [...new Set(scripts)].filter((script) => isScriptAllowed(script, ["ok *"]));
    expect(allowed.length).toBeGreaterThan(1_000);
    const cwd = mkdtempSync(join(tmpdir(), "claw-shell-"));
    onTestFinished(() => rmSync(cwd, { recursive: true }));
    const harness = `exec 9>&1; PATH=; ok() { :; }; command_not_found_handle() { echo "$1 in $script" >&9; }
      while IFS= read -rd '' script; do eval "$script" </dev/null 2>/dev/null; done; true`;
    expect(execFileSync("bash", ["-c", harness], { cwd, input: `${allowed.join("\0")}\0`, encoding: "utf8" })).toBe("");
    expect(readdirSync(cwd)).toEqual([]);
  });

  it.each(["npm ci && npm test", "'*'", "CI=1 npm test", "make > log", "''"])("rejects the entry %s", (entry) => {
    expect(() => parseSettings(`allowed_commands:\n  - ${entry}`)).toThrow(/allowed_commands\[0\]` must be/);
  });
});
