import { lstatSync, mkdtempSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { saveVariables } from "../../src/cli/setup/env-file.ts";
import { parseVariables } from "../../src/config/env-file.ts";

function createEnvFile(content: string | Buffer) {
  const directory = mkdtempSync(join(tmpdir(), "claw-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  writeFileSync(join(directory, ".env"), content, { mode: 0o644 });
  return join(directory, ".env");
}

const readEnvFile = (file: string) => parseVariables(readFileSync(file));

it("fills in the blanks of .env.example, and sets mode 0600", () => {
  const example = readFileSync(".env.example", "utf8");
  const file = createEnvFile(example);
  saveVariables(file, { APP_ID: "7", E2B_API_KEY: "e2b" });
  expect(readFileSync(file, "utf8")).toBe(`${example.replace("APP_ID=", "APP_ID=7")}E2B_API_KEY=e2b\n`);
  expect(statSync(file).mode & 0o777).toBe(0o600);
});

it.each([
  ["no final line break", "PORT=1"],
  ["a byte order mark and CRLF", "\uFEFFPORT=1\r\n"],
  ["a Windows code page", Buffer.from("# café\nPORT=1\n", "latin1")],
  ["an indented comment and a line of spaces", "  # Mine\n  \nPORT=1\n"],
  ["an older value", "export PORT=1\nAPP_ID='6'\n"],
  ["the name inside another value", 'PORT=1\nNOTE="a\nAPP_ID=\nb"\n'],
])("keeps every byte of a file with %s", (_, content) => {
  const file = createEnvFile(content);
  saveVariables(file, { APP_ID: "7" });
  expect(readEnvFile(file)).toMatchObject({ PORT: "1", APP_ID: "7" });
  expect(readFileSync(file).indexOf(content)).toBe(0);
});

it.each(["a#b", "it's", '"quoted"', "$&$1", "naïve key", "one\\ntwo"])("reads %s back unchanged", (value) => {
  const file = createEnvFile("SECRET=\n");
  saveVariables(file, { SECRET: value });
  expect(readEnvFile(file).SECRET).toBe(value);
});

it("writes through a symbolic link", () => {
  const file = createEnvFile("PORT=1\n");
  symlinkSync(file, `${file}.link`);
  saveVariables(`${file}.link`, { APP_ID: "7" });
  expect([readEnvFile(file).APP_ID, lstatSync(`${file}.link`).isSymbolicLink()]).toEqual(["7", true]);
});

it("rejects a UTF-16 file without modifying it", () => {
  const content = Buffer.from("\uFEFFPORT=1\r\n", "utf16le");
  const file = createEnvFile(content);
  expect(() => saveVariables(file, { APP_ID: "7" })).toThrow("Save it as UTF-8");
  expect(readFileSync(file)).toEqual(content);
});
