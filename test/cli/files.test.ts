import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execaNode } from "execa";
import { afterAll, expect, it } from "vitest";
import { CLAW_ENTRY_POINT } from "../../fakes/claw-process.ts";
import { writeBackup } from "../../src/storage/backup-file.ts";
import { runCli } from "../support/cli.ts";
import { startStore } from "../support/store.ts";

const directory = mkdtempSync(join(tmpdir(), "claw-cli-"));
afterAll(() => rmSync(directory, { recursive: true }));
mkdirSync(join(directory, "project/.env"), { recursive: true });
writeFileSync(join(directory, "file"), "");
await writeBackup(join(directory, "backup.gz"), []);

it.each([
  ["pause", "project", /^claw: Cannot read \.env: EISDIR.*$/],
  ["pause", ".", /^claw: There is no Claw data in .*file\. .*$/],
  ["restore backup.gz", ".", /^claw: .*not a directory.*file\/redis.*$/],
  ["runs list --repo widgets", ".", /^error: .*Expected a repository as owner\/name\.$/],
  ["ledger verify project", ".", /^claw: Cannot read project: EISDIR.*$/],
])("`claw %s` in %s names what it cannot use, in one line", async (args, cwd, message) => {
  const { exitCode, stderr } = await runCli(args.split(" "), {
    cwd: join(directory, cwd),
    env: { CLAW_DATA_DIR: "file" },
  });
  expect([exitCode, stderr]).toEqual([1, expect.stringMatching(message)]);
});

it("neither pauses in a directory that is not Claw's, nor backs up an empty store", async () => {
  const { dataDir } = await startStore();
  const [paused, saved] = await Promise.all([
    runCli(["pause"], { cwd: directory, env: { CLAW_DATA_DIR: "project" } }),
    runCli(["backup", "empty.gz"], { cwd: directory, env: { CLAW_DATA_DIR: dataDir } }),
  ]);
  expect(paused).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("There is no Claw data") });
  expect(saved).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("nothing here to save") });
  expect(["project/redis", "empty.gz"].filter((path) => existsSync(join(directory, path)))).toEqual([]);
});

it("exits without an error when the reader of a ledger export closes the pipe", async () => {
  const { redis, dataDir } = await startStore();
  await redis.rpush("ledger", ...Array(1000).fill("x".repeat(1000)));
  const exporting = execaNode(CLAW_ENTRY_POINT, ["ledger", "export"], {
    cwd: directory,
    env: { CLAW_DATA_DIR: dataDir },
  });
  exporting.stdout.once("data", () => exporting.stdout.destroy());
  expect(await exporting).toMatchObject({ exitCode: 0, stderr: "" });
});
