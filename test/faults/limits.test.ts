// Each input is, or would expand to be, far larger than the heap limit of the Claw process.
import { once } from "node:events";
import { mkdtempSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { execaNode } from "execa";
import { afterAll, expect, it, onTestFinished } from "vitest";
import { ProcessSupervisor } from "../../bench/faults/process-supervisor.ts";
import { REPO } from "../../fakes/claw.ts";
import { CLAW_ENTRY_POINT } from "../../fakes/claw-process.ts";
import { NO_RATE_LIMIT_VARIABLES, startTestEnvironment } from "../../fakes/environment.ts";
import { WEBHOOK_PATH } from "../../src/app/probot.ts";
import { readBacklog } from "../../src/backlog/file.ts";
import { createIssue, createJobFile, createRange } from "../workflows/triage/support.ts";

const MB = 1024 * 1024;
const HEAP_LIMIT_VARIABLES = { NODE_OPTIONS: "--max-old-space-size=160" };

const directory = mkdtempSync(join(tmpdir(), "claw-limits-"));
afterAll(() => rmSync(directory, { recursive: true }));

/** With `size`, the file is extended to a sparse file, which uses no additional disk space. */
function createFile(name: string, content: string | Buffer, size?: number) {
  writeFileSync(join(directory, name), content);
  if (size) truncateSync(join(directory, name), size);
  return join(directory, name);
}

const runCli = (...args: string[]) => execaNode(CLAW_ENTRY_POINT, args, { env: HEAP_LIMIT_VARIABLES, reject: false });
const listItemRefs = (count: number) => createRange(1, count).map((number) => `#${number}`);
const YAML_BOMB = createRange(1, 9).reduce(
  (yaml, level) => `${yaml}a${level}: &a${level} [${Array(5).fill(`*a${level - 1}`)}]\n`,
  "a0: &a0 [ha]\n",
);

it("rejects job files that exceed each limit", async () => {
  const files = {
    "256,000 characters": createFile("long.md", createJobFile({}), 4096 * MB),
    "64,000 characters": createFile("front.md", createJobFile({ notes: "x".repeat(70_000) })),
    "200": createFile("items.md", createJobFile({ candidates: listItemRefs(201) })),
    "levels deep": createFile("deep.md", `---\nnotes: ${"[".repeat(50_000)}\n---\n`),
    aliases: createFile("laughs.md", `---\n${YAML_BOMB}---\n`),
  };
  const { stdout, exitCode } = await runCli("job", "validate", "--json", ...Object.values(files));
  const expectedResults = Object.keys(files).map((limit) => ({
    ok: false,
    problems: [expect.stringContaining(limit)],
  }));
  expect([exitCode, JSON.parse(stdout).files]).toMatchObject([1, expectedResults]);
});

const createGzipBomb = (start: string, filler: string, megabytes: number) =>
  Buffer.concat([gzipSync(start), ...Array(megabytes).fill(gzipSync(filler.repeat(MB / filler.length)))]);

it.each([
  ["an item that never ends", () => createFile("endless.json", '{"body": "', 4096 * MB), "16 million characters"],
  [
    "an item that decompresses to 4 GB",
    () => createFile("bomb.gz", createGzipBomb('{"body": "', "x", 4096)),
    "16 million characters",
  ],
  [
    "white space that decompresses to 4 GB",
    () => createFile("blank.gz", createGzipBomb("[", " ", 4096)),
    "no item begins",
  ],
  [
    "an item nested millions deep",
    () =>
      createFile(
        "deep.gz",
        Buffer.concat([createGzipBomb('{"a":', "[", 7), createGzipBomb("", "]", 7), gzipSync("}")]),
      ),
    "levels deep",
  ],
])("rejects a backlog with %s", async (_description, createBacklog, expectedText) => {
  const { stderr, exitCode } = await runCli("sweep", createBacklog());
  expect([exitCode, stderr]).toEqual([1, expect.stringContaining(expectedText)]);
});

it("rejects a backlog with more than maxItemCount items", async () => {
  const lines = createRange(1, 1001).map((number) => `{"number":${number},"title":"x"}\n`);
  const path = createFile("many.jsonl", lines.join(""));
  expect(await readBacklog(path, undefined, 1001)).toHaveLength(1001);
  await expect(readBacklog(path, undefined, 1000)).rejects.toThrow("more than 1,000 items");
});

/** Sends a chunked body, and returns the number of megabytes sent before the server closed the connection. */
async function sendChunkedBody(url: string) {
  const socket = connect(Number(new URL(url).port), "127.0.0.1")
    .on("error", () => {})
    .resume();
  socket.write(`POST ${WEBHOOK_PATH} HTTP/1.1\r\nhost: claw\r\ntransfer-encoding: chunked\r\n\r\n`);
  const chunk = `${MB.toString(16)}\r\n${"x".repeat(MB)}\r\n`;
  let megabytes = 0;
  for (; megabytes < 300 && !socket.destroyed; megabytes++)
    await new Promise((resolve) => socket.write(chunk, resolve));
  socket.destroy();
  return megabytes;
}

it("rejects oversized deliveries, commands and settings without crashing", async () => {
  const files = { "long.md": createJobFile({}, "x".repeat(300_000)) };
  const environment = await startTestEnvironment({
    repos: { [REPO]: { files } },
    env: { ...NO_RATE_LIMIT_VARIABLES, ...HEAP_LIMIT_VARIABLES },
  });
  const supervisor = await ProcessSupervisor.open(environment);
  onTestFinished(() => supervisor.close().then(environment.close));
  const { url } = await supervisor.start("serve");

  const socket = connect(Number(new URL(url).port), "127.0.0.1");
  socket.write(`POST ${WEBHOOK_PATH} HTTP/1.1\r\nhost: claw\r\ncontent-length: ${26 * MB}\r\n\r\n`);
  expect(String(await once(socket, "data"))).toMatch(/^HTTP\/1.1 413/);
  socket.destroy();
  expect(await sendChunkedBody(url)).toBeLessThan(100);

  const maintainer = environment.github.actAs("maintainer");
  const repo = environment.github.getRepo(REPO);
  let number = 0;
  async function expectUserError(command: string, expectedText: string) {
    repo.seedItems([createIssue(++number)]);
    await maintainer.createComment(REPO, number, command);
    await expect
      .poll(() =>
        repo
          .listComments(number)
          .slice(1)
          .map(({ body }) => body)
          .join(),
      )
      .toContain(expectedText);
  }
  await expectUserError(`/claw triage ${listItemRefs(9000).join(" ")}`, "at most 200");
  await expectUserError("/claw triage long.md", "256,000 characters");
  await expectUserError(`/claw ${"> [*".repeat(16_000)}`, "is not a command");
  await maintainer.pushFiles(REPO, "main", { ".github/claw.yml": YAML_BOMB });
  await expectUserError("/claw triage #1 #2", "aliases");
  expect(supervisor.crashes).toEqual([]);
});
