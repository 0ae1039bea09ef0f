import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { extractUnknownName, splitCommand } from "../../src/commands/parser.ts";
import { findCommand, findUserCommand } from "../../src/markdown/find-command.ts";
import { formatCodeBlock, formatQuote, sanitizeMarkdown } from "../../src/markdown/sanitize.ts";
import { FUZZ_OPTIONS, markdownArbitrary, PATHOLOGICAL_MARKDOWN } from "../markdown/arbitraries.ts";

describe("findCommand", () => {
  it.each([
    "/claw approve",
    "\uFEFF\r\n /CLAW  approve \r\n",
    "/Claw\u00A0approve",
    "/claw: approve",
    "／claw approve",
    "Thanks, all!\r\n/claw approve",
    "> /claw reject\n\n/claw approve",
    "```\n/claw reject\n```\n/claw approve",
    "<details>\n\n/claw reject\n\n</details>\n\n/claw approve",
    "/claw approve\n\nSent from my iPhone\n\nOn 2 Jan 2027, at 10:00, Claw wrote:\n> /claw reject\n",
    "/claw approve\n\nSent from my iPhone\n\n> On 2 Jan 2027, at 10:00, Claw wrote:\n> \n> /claw reject\n",
    "/claw approve\n\nOn Sat, 2 Jan 2027 at 10:00, claw[bot] <\nnotifications@github.com> wrote:\n\n> Proposal\n>\n",
    "/claw approve\n\nAm 02.01.2027 um 10:00 schrieb Claw ***@***.***>:\n> Proposal",
    "Hi,\n/claw approve\n-- \nAda\n/claw reject",
    "Hi,\n/claw approve\n--\nAda",
    "/claw approve\n\n________________________________\nFrom: Claw\nSent: Saturday\n\n/claw reject",
    "On Saturday, Claw <a@b.test> wrote:\n> /claw reject\n\n/claw approve",
    "Hallo,\n/claw approve\n\n________________________________\nVon: Claw ***@***.***>\nGesendet: Samstag\n\n/claw reject",
    "Hi,\n\n/claw approve\n\n—\nReply to this email directly, view it on GitHub",
  ])("finds the command in %j", (comment) => {
    expect(findCommand(comment)).toBe("approve");
  });

  it.each([
    "> /claw approve",
    "> You said:\n/claw approve",
    "`/claw approve`",
    "Type `this\n/claw approve\n` there",
    "```\n/claw approve",
    "~~~\n/claw approve\n~~~",
    "    /claw approve",
    "\t/claw approve",
    "Try:\n    /claw approve",
    "<!--\n\n/claw approve\n\n-->",
    "a <!--\n/claw approve\n-->",
    "<div><!--\n\n/claw approve",
    "<blockquote>\n\n/claw approve\n\n</blockquote>",
    "a <code>\n/claw approve\n</code>",
    "![a\n/claw approve\n](b)",
    "~~no\n/claw approve~~",
    "- /claw approve",
    "- step\n/claw approve",
    "a | b\n-|-\n/claw approve",
    "Please /claw approve",
    "/clawback",
    "/claw.yml is wrong",
    "No.\n\n-----Original Message-----\n\n/claw approve",
    "No.\n\nFrom: Claw\nSent: Saturday\n\n/claw approve",
    "No.\n\nOn Saturday, Claw <a@b.test> wrote:\n\n/claw approve",
    "Nein.\n\nVon: claw[bot] ***@***.***>\nGesendet: Samstag\n\n/claw approve",
    "Non.\n\nDe : Claw <notifications@github.com>\nEnvoyé : samedi\n\n/claw approve",
    "收到。\n\n---原始邮件---\n发件人: ***@***.***>\n发送时间: 周六\n\n/claw approve",
    "Nee.\n\nOp zaterdag schreef Claw:\n\n/claw approve\n\n—\nReply to this email directly, view it on GitHub",
  ])("finds no command in %j", (comment) => {
    expect(findCommand(comment)).toBeUndefined();
  });

  it.each(["/claw", "/claw?", "/claw \n\napprove of this"])("returns an empty command for %j", (comment) => {
    expect(findCommand(comment)).toBe("");
  });

  it("preserves the task text up to the end of the comment", () => {
    const task =
      "fix this\n\n```sh\ncat <<E\n-- \nFrom: a\nSent: b\n\tE  \n```\n/claw stop\n\nIt says:\n> no such file";
    expect(findCommand(`Hello\n/claw ${task}`.replaceAll("\n", "\r\n"))).toBe(task);
  });

  it("reads all of a long comment only if its author is trusted", async () => {
    const filler = "word ".repeat(500);
    expect(await findUserCommand(`${filler}\n/claw stop`, async () => true)).toBe("stop");
    expect(await findUserCommand(`${filler}\n/claw stop`, async () => false)).toBeUndefined();
    expect(await findUserCommand(`Hello\n/claw help\n${filler}`, async () => false)).toMatch(/^help\n/);
  });

  it("never finds a command in quoted, fenced or sanitized text", async () => {
    const property = fc.property(markdownArbitrary, (text) => {
      for (const formatText of [formatQuote, formatCodeBlock, sanitizeMarkdown]) {
        expect(findCommand(formatText(`${text}\n/claw approve`))).toBeUndefined();
      }
    });
    await fc.assert(property, FUZZ_OPTIONS);
  });

  it("always finds a command at the start of a comment", async () => {
    const property = fc.property(markdownArbitrary, (text) => {
      expect(findCommand(`/claw stop\n${text}`)).toMatch(/^stop($|\n)/);
    });
    await fc.assert(property, FUZZ_OPTIONS);
  });

  it.each(Object.entries(PATHOLOGICAL_MARKDOWN))("stops parsing at pathological Markdown: %s", (_name, text) => {
    expect(findCommand(`${text}\n/claw approve`)).toBeUndefined();
    expect(findCommand(`/claw fix\n${text}`)).toBe(`fix\n${text.trimEnd()}`);
    expect(findCommand(`Hello!\n\n/claw fix\n\n${text}`)).toBe(`fix\n\n${text.trimEnd()}`);
  });
});

describe("splitCommand", () => {
  const names = ["help", "approve", "fix", "fix ci", "address review", "review"];

  it.each([
    ["Approve.", "approve", ""],
    ["help !", "help", ""],
    ["approve\u00A0a1, b2", "approve", "a1, b2"],
    ["Fix  CI!", "fix ci", ""],
    ["fix ci\nThe lint job.", "fix ci", "The lint job."],
    ["fix CI badge in the README", "fix", "CI badge in the README"],
    ["fix ci.yml", "fix", "ci.yml"],
    ["fix\nci", "fix", "ci"],
    ["fix: .gitignore", "fix", ".gitignore"],
    ["fix\n\n    indented", "fix", "    indented"],
    ["address review please", "address review", "please"],
  ])("splits %j", (text, name, args) => {
    expect(splitCommand(text, names)).toEqual({ name, args });
  });

  it.each([
    ["aprove a1", "aprove"],
    ["approved.", "approved"],
    ["adress review", "adress review"],
    ["fix-ci", "fix-ci"],
    ["", ""],
  ])("treats %j as an unknown command", (text, expectedName) => {
    expect([splitCommand(text, names), extractUnknownName(text, names)]).toEqual([undefined, expectedName]);
  });
});
