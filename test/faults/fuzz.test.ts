import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import * as fc from "fast-check";
import { expect, it, onTestFinished } from "vitest";
import { readBacklog } from "../../src/backlog/file.ts";
import { JsonObjectSplitter } from "../../src/backlog/json-splitter.ts";
import { dispatchCommand } from "../../src/commands/dispatch.ts";
import { COMMANDS } from "../../src/commands/table.ts";
import { RetryLaterError } from "../../src/lib/retry-later.ts";
import { isExpectedError } from "../../src/lib/user-error.ts";
import { FUZZ_OPTIONS } from "../markdown/arbitraries.ts";
import { REPO, startClaw } from "../support/claw.ts";
import { createCrashReports } from "../workflows/triage/support.ts";

it("splits any array into its objects, for any chunk size", async () => {
  const objects = fc.array(fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 3 })), { maxLength: 4 });
  const property = fc.property(objects, fc.integer({ min: 1, max: 20 }), fc.nat(2), (values, size, indent) => {
    const text = JSON.stringify(values, null, indent);
    const splitter = new JsonObjectSplitter();
    const objectsRead = text.match(new RegExp(`.{1,${size}}`, "gs")).flatMap((chunk) => [...splitter.write(chunk)]);
    splitter.end();
    expect(objectsRead.map(({ json }) => JSON.parse(json))).toEqual(JSON.parse(text));
  });
  await fc.assert(property, FUZZ_OPTIONS);
});

it("returns items or throws an expected error for any corrupted backlog file", async () => {
  const directory = mkdtempSync(join(tmpdir(), "claw-fuzz-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const key = fc.constantFrom("number", "body", "createdAt", "state", "labels", "comments", "files", "items", "url");
  const item = fc.dictionary(key, fc.jsonValue({ maxDepth: 2 }), { maxKeys: 2 });
  const corruption = fc.option(fc.tuple(fc.nat(), fc.nat(255)), { freq: 2 });

  const property = fc.asyncProperty(
    fc.array(item, { maxLength: 3 }),
    fc.boolean(),
    corruption,
    async (fieldOverrides, isGzipped, byteChange) => {
      const text = JSON.stringify(
        fieldOverrides.map((fields, index) => ({ number: index + 1, title: "Crash", ...fields })),
      );
      const bytes = isGzipped ? gzipSync(text) : Buffer.from(text);
      if (byteChange) bytes[byteChange[0] % bytes.length] = byteChange[1];
      writeFileSync(join(directory, "backlog"), bytes);
      return readBacklog(join(directory, "backlog")).then(
        (items) => items.every(({ number, createdAt }) => Number.isSafeInteger(number) && Date.parse(createdAt) >= 0),
        (error) => isExpectedError(error),
      );
    },
  );
  await fc.assert(property, { ...FUZZ_OPTIONS, numRuns: 150 });
});

it("accepts or rejects every command with any arguments, without an unexpected error", async () => {
  const claw = await startClaw({ issues: createCrashReports(1, 2) });
  const client = await claw.services.github.getClientByName(REPO);
  // The runs that these commands start do not need to execute.
  await claw.services.jobs.setPaused(true);
  const token = fc.constantFrom(
    ...["#1", "#2", "#0", "#404", "#99999999999999", "-1", "GH-", "a/b#1", "https://", "1.2.3", "../x.md", "%.md"],
    ...[
      "--",
      "--mode",
      "--tier",
      "--low-signal",
      "=",
      "except",
      "p23456789b",
      "r23456789b",
      "__proto__",
      "constructor",
    ],
    ...[" ", " ", " ", "\n", "```", "`", '"', "\\", "\0", "\u202E", "\ud800", "語", "{", "*"],
  );
  const name = fc.constantFrom(...COMMANDS.map(({ name }) => name));
  let commandCount = 0;
  const property = fc.asyncProperty(
    name,
    fc.array(token, { maxLength: 5 }),
    fc.boolean(),
    async (name, tokens, hasThread) => {
      const origin = { actor: "maintainer", channel: "comment" as const, commentId: ++commandCount, at: Date.now() };
      const thread = hasThread ? { number: 1, isPull: false, author: "outsider", labels: [] } : undefined;
      const invocation = { source: `comment/${commandCount}`, text: `${name} ${tokens.join("")}`, origin, thread };
      await dispatchCommand(claw.services, client, invocation).catch((error) =>
        expect(error).toBeInstanceOf(RetryLaterError),
      );
    },
  );
  await fc.assert(property, { ...FUZZ_OPTIONS, numRuns: 150 });
});
