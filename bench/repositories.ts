import { mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { execa } from "execa";
import { launchClaw, REPO } from "../fakes/claw.ts";
import { callTool } from "../fakes/model/steps.ts";
import { ISSUE } from "../test/coding/support.ts";

const TEST_PATH = /(?:^|\/)(?:_*tests?_*|specs?|testdata)\/|(?:^|\/)test_[^/]*\.py$|[._](?:test|spec)\.\w+$/;
const SOURCE_PATH = /\.(?:[cm]?[jt]sx?|py|go|rs|java|kt|c|cc|cpp|h)$/;
const AUXILIARY_PATH = /(?:^|\/)(?:_?examples?|docs?|bench\w*|scripts|fuzz|website)\/|(?:^|\/)[^/]*config\.\w+$/;
/** The fake model sends the patch in one shell command. */
const MAX_PATCH_LENGTH = 90_000;
const RUN_TIMEOUT_MS = 45 * 60_000;

const runGit = async (cwd: string, ...args: string[]) => (await execa({ cwd })`git ${args}`).stdout;

async function encodePatch(clone: string, commit: string, paths: string[]): Promise<string> {
  const { stdout } = await execa({
    cwd: clone,
    encoding: "buffer",
    stripFinalNewline: false,
  })`git diff --binary --no-renames ${commit}^ ${commit} -- ${paths}`;
  return gzipSync(stdout).toString("base64");
}

/** Returns the latest commit that changes both source and tests, with its whole patch and its test half. */
async function findFix(clone: string) {
  const log = await runGit(
    clone,
    "log",
    "--no-merges",
    "--no-renames",
    "--min-parents=1",
    "--name-only",
    "--format=%x00%H",
  );
  for (const entry of log.split("\0").slice(1)) {
    const [commit, ...paths] = entry.split("\n").filter(Boolean);
    const isSource = (path: string) => SOURCE_PATH.test(path) && !TEST_PATH.test(path) && !AUXILIARY_PATH.test(path);
    if (!paths.some(isSource) || !paths.some((path) => TEST_PATH.test(path))) continue;
    const patch = await encodePatch(clone, commit, paths);
    const otherPaths = paths.filter((path) => !isSource(path));
    if (patch.length <= MAX_PATCH_LENGTH)
      return { commit, patch, testPatch: await encodePatch(clone, commit, otherPaths) };
  }
  return undefined;
}

/** Comments `/claw fix` on issue `number`, with a model that applies `patch`. */
async function replayPatch(claw, number: number, patch: string) {
  claw.model.enqueueSteps("implementer", [
    callTool("shell", { command: `echo ${patch} | base64 -d | gunzip | git apply`, seconds: null }),
  ]);
  const startTime = performance.now();
  await claw.github.actAs("maintainer").createComment(REPO, number, "/claw fix");
  const isFinished = (run) => run?.thread.number === number && !["queued", "running"].includes(run.state);
  while (!isFinished((await claw.services.runs.list())[0]) && performance.now() - startTime < RUN_TIMEOUT_MS)
    await sleep(500);
  const seconds = Math.round((performance.now() - startTime) / 1000);
  await claw.waitUntilIdle();
  const comments = claw.listBotComments(number);
  const proposal = comments.findLast((body) => body.startsWith("### Proposal"));
  const isProved = Boolean(proposal?.includes("**Fails before and passes after.**"));
  return { isProposed: Boolean(proposal), isProved, seconds, comments };
}

async function replayRepository(clone: string) {
  const fix = await findFix(clone);
  if (!fix) return undefined;
  await using cleanup = new AsyncDisposableStack();
  const parent = await mkdtemp(join(tmpdir(), "claw-repository-"));
  cleanup.defer(() => rm(parent, { recursive: true }));
  await runGit(parent, "clone", "-q", "--no-checkout", clone, ".");
  await runGit(parent, "reset", "-q", "--soft", `${fix.commit}^`);
  const claw = await launchClaw({
    repos: { [REPO]: { from: parent } },
    issues: [ISSUE, { ...ISSUE, number: 2, title: "The same without the fix" }],
    env: Object.fromEntries(Object.entries(process.env).filter(([name]) => name.startsWith("CLAW_SANDBOX_"))),
  });
  cleanup.defer(() => claw.close());
  const withFix = await replayPatch(claw, 1, fix.patch);
  const withoutFix = withFix.isProposed ? await replayPatch(claw, 2, fix.testPatch) : undefined;
  return { commit: fix.commit, withFix, withoutFix };
}

/**
 * Replays an upstream fix in each clone under `$REPOSITORIES`, with no settings, and again without the patch's source
 * files. It prints each result to stderr. It requires the package registries, and does not measure a model's ability.
 */
export default async function replayRepositories() {
  const directory = process.env.REPOSITORIES;
  if (!directory) {
    console.error("Skipped: set REPOSITORIES to a directory of git clones.");
    return [];
  }
  const results = [];
  for (const name of await readdir(directory)) {
    const result = await replayRepository(join(directory, name));
    console.error(JSON.stringify({ name, ...result }));
    if (result) results.push(result);
  }
  const proved = results.filter(({ withFix }) => withFix.isProved);
  const createFigure = (name: string, matches: unknown[], total: unknown[]) => ({
    name: `repositories-${name}`,
    ours: matches.length,
    baseline: total.length,
    unit: "fixes",
  });
  return [
    createFigure(
      "proposed",
      results.filter(({ withFix }) => withFix.isProposed),
      results,
    ),
    createFigure("proved", proved, results),
    createFigure(
      "proposed-without-fix",
      proved.filter(({ withoutFix }) => withoutFix.isProposed),
      proved,
    ),
  ];
}
