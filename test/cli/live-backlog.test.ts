import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, it } from "vitest";
import { parseJobFile } from "../../src/workflows/triage/job-spec/parse.ts";
import { createDistinctReport, TWO_DUPLICATE_PAIRS } from "../support/backlog.ts";
import { REPO, startClaw } from "../support/claw.ts";
import { runAppCli, runCli } from "../support/cli.ts";

it("reads an installed repository, writes job files, and treats an existing path as a file", async () => {
  const claw = await startClaw({
    issues: [...TWO_DUPLICATE_PAIRS, createDistinctReport(0, { number: 6, duplicateOf: 2 })],
  });
  const runCliJson = async (...args: string[]) => JSON.parse((await runAppCli(claw, ...args, "--json")).stdout);
  await claw.postComment(5, "/claw distinct #4");

  const [sweep, backtest] = await Promise.all([
    runCliJson("sweep", REPO, "--jobs", "jobs"),
    runCliJson("backtest", REPO),
  ]);
  expect(sweep.clusters).toMatchObject([{ canonical: 2, members: [2, 3] }]);
  expect(backtest.queries).toMatchObject([{ number: 6, candidates: expect.arrayContaining([2]) }]);
  const job = join(claw.dataDir, "jobs", "cluster-2.md");
  expect(parseJobFile(await readFile(job, "utf8"), job)).toMatchObject({ job: { repo: REPO, candidates: [2, 3] } });
  expect(await runAppCli(claw, "similar", "acme/gadgets", "3")).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("Claw is not installed on `acme/gadgets`"),
  });
  expect(await runCli(["sweep", REPO], { cwd: claw.dataDir, env: { ...claw.variables, APP_ID: "99" } })).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(/^claw: A request to GitHub failed \(Integration not found.*claw doctor.*$/),
  });

  await mkdir(join(claw.dataDir, "acme"));
  await writeFile(join(claw.dataDir, REPO), JSON.stringify(TWO_DUPLICATE_PAIRS));
  await writeFile(job, "edited");
  expect(await runAppCli(claw, "sweep", REPO, "--jobs", "jobs")).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("Add `--repo owner/name`"),
  });
  expect((await runAppCli(claw, "sweep", REPO, "--jobs", "jobs", "--repo", REPO)).stderr).toContain("kept 1");
  expect(await readdir(join(claw.dataDir, "jobs"))).toEqual(["cluster-2.md", "cluster-4.md"]);
  expect(await readFile(job, "utf8")).toBe("edited");
});
