import { existsSync } from "node:fs";
import { mkdtemp, readdir, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execa } from "execa";
import { launchClaw, REPO } from "../fakes/claw.ts";
import { callFinish } from "../fakes/model/steps.ts";
import { quoteShellWord } from "../src/lib/shell.ts";

const FIXES_PER_CLONE = Number(process.env.FIXES_PER_CLONE ?? 4);
/** For each fix, how many first-parent commits later the search starts, and how many earlier the report is. */
const TIP_DISTANCES = [50, 120, 80, 250, 500];
const REPORT_DISTANCE = 10;
const MAX_FILE_LENGTH = 150_000;
const COMMAND_TIMEOUT_MS = 10 * 60_000;

/** How a contributor installs each kind of project, and runs the tests that a commit added to one file. */
const ECOSYSTEMS = [
  {
    manifest: "go.mod",
    install: "go mod download",
    testPath: /_test\.go$/,
    addedTest: /^\+func (Test\w+)\(/gm,
    buildCommand: (path, names) => `go test -vet=off -count=1 -run '^(${names.join("|")})$' ./${dirname(path)}`,
    failureOutput: "--- FAIL",
  },
  {
    manifest: "pyproject.toml",
    install: "rm -rf .venv && python3 -m venv .venv && .venv/bin/pip install -q -e . pytest",
    testPath: /(?:^|\/)test_\w+\.py$/,
    addedTest: /^\+\s*def (test_\w+)\(/gm,
    buildCommand: (path, names) => `python -m pytest -q ${quoteShellWord(path)} -k '${names.join(" or ")}'`,
    failureOutput: "FAILED",
  },
  {
    manifest: "package.json",
    install: "rm -rf node_modules && npm install --no-audit --no-fund --no-package-lock --ignore-scripts",
    testPath: /^tests?\/.*\.[cm]?js$/,
    addedTest: /^\+\s*(?:it|test)\(['"]([\w ,-]+)['"]/gm,
    buildCommand: (path, names) => `mocha --exit --reporter tap --grep '${names.join("|")}' ${quoteShellWord(path)}`,
    failureOutput: "not ok",
  },
];

const runGit = async (cwd: string, ...args: string[]) => (await execa({ cwd })`git ${args}`).stdout;

/** Returns a reproduction from the tests that `commit` adds, if it changes one test file and some other file. */
async function extractReproduction(clone: string, ecosystem, commit: string) {
  const paths = (await runGit(clone, "diff", "--name-only", "--diff-filter=AM", `${commit}^`, commit)).split("\n");
  const [path, ...otherTests] = paths.filter((path) => ecosystem.testPath.test(path));
  if (!path || otherTests.length > 0 || paths.length < 2) return undefined;
  const patch = await runGit(clone, "diff", `${commit}^`, commit, "--", path);
  const names = [...patch.matchAll(ecosystem.addedTest)].map(([, name]) => name);
  const content = await runGit(clone, "show", `${commit}:${path}`);
  if (names.length === 0 || content.length > MAX_FILE_LENGTH) return undefined;
  const { buildCommand, failureOutput } = ecosystem;
  return { files: [{ path, content: `${content}\n` }], command: buildCommand(path, names), failureOutput };
}

/** Writes a script for `git bisect run` that exits with 0 while the bug is present, 1 without it, and 125 otherwise. */
async function writeBisectScript(directory: string, { files: [file], command, failureOutput }) {
  await writeFile(join(directory, "test-file"), file.content);
  const script = `trap 'git checkout -q . && git clean -qfd -e .venv -e node_modules' EXIT
    (eval "$INSTALL") >/dev/null 2>&1 || exit 125
    PATH="$PWD/.venv/bin:$PWD/node_modules/.bin:$PATH"
    cp ${directory}/test-file ${quoteShellWord(file.path)}
    output=$(${command} 2>&1) && exit 1
    grep -qF -- ${quoteShellWord(failureOutput)} <<<"$output" || exit 125`;
  await writeFile(join(directory, "bisect.sh"), script);
}

/** Yields the latest fixes whose test, run without Claw, fails at the report and before the fix, and passes after it. */
async function* findFixes(directory: string, ecosystem) {
  const cwd = join(directory, "clone");
  const history = (await runGit(cwd, "rev-list", "--first-parent", "HEAD")).split("\n");
  const runScript = async (commit: string, install = "true") => {
    await runGit(cwd, "checkout", "-qf", commit);
    const options = { cwd, env: { INSTALL: install }, reject: false, timeout: COMMAND_TIMEOUT_MS };
    return (await execa(options)`bash ${directory}/bisect.sh`).exitCode;
  };
  let fixCount = 0;
  for (let index = TIP_DISTANCES[0]; index + REPORT_DISTANCE < history.length && fixCount < FIXES_PER_CLONE; index++) {
    const commit = history[index];
    const reproduction = await extractReproduction(cwd, ecosystem, commit);
    if (!reproduction) continue;
    const tip = history[index - Math.min(index, TIP_DISTANCES[fixCount % TIP_DISTANCES.length])];
    const reported = history[index + REPORT_DISTANCE];
    await writeBisectScript(directory, reproduction);
    // Only the first run installs, which keeps the selection fast.
    const isInstalled = ["node_modules", ".venv"].some((name) => existsSync(join(cwd, name)));
    if ((await runScript(`${commit}^`, isInstalled ? "true" : ecosystem.install)) !== 0) continue;
    if ((await runScript(commit)) !== 1 || (await runScript(reported)) !== 0 || (await runScript(tip)) !== 1) continue;
    fixCount++;
    yield { commit, tip, reported, reproduction };
  }
}

async function measureGitBisect(directory: string, ecosystem, { tip, reported }) {
  const cwd = join(directory, "clone");
  await runGit(cwd, "bisect", "start", tip, reported);
  const startTime = performance.now();
  const options = { cwd, env: { INSTALL: ecosystem.install }, reject: false };
  const { stdout } = await execa(options)`git bisect run bash ${directory}/bisect.sh`;
  const seconds = (performance.now() - startTime) / 1000;
  await runGit(cwd, "bisect", "reset");
  return { commit: /^(\w{40}) is the first/m.exec(stdout)?.[1], seconds };
}

/** Comments `/claw verify` in a new App without caches or settings, and waits for the result. */
async function measureClaw(directory: string, { tip, reported, reproduction }) {
  const cwd = join(directory, "clone");
  await runGit(cwd, "checkout", "-qfB", "benchmark", tip);
  await runGit(cwd, "tag", "-f", "v0.0.0.1", reported);
  const claw = await launchClaw({
    repos: { [REPO]: { from: cwd } },
    issues: [{ number: 1, title: "A bug", body: "See the test." }],
    env: Object.fromEntries(Object.entries(process.env).filter(([name]) => name.startsWith("CLAW_SANDBOX_"))),
  });
  try {
    claw.model.setDefaultStep("reproducer", callFinish({ reproduction }));
    const startTime = performance.now();
    await claw.github.actAs("maintainer").createComment(REPO, 1, "/claw verify 0.0.0.1");
    const isFinished = (run) => run && !["queued", "running"].includes(run.state);
    while (!isFinished((await claw.services.runs.list())[0])) await sleep(100);
    const seconds = (performance.now() - startTime) / 1000;
    await claw.waitUntilIdle();
    const text = claw.listBotComments(1).join("\n");
    const commit = /The fix is (\w{40})/.exec(text)?.[1];
    const runCount = Number(/which ran (\d+) time/.exec(text)?.[1]);
    const skipCount = Number(/(\d+) skipped/.exec(text)?.[1] ?? 0);
    return { commit, runCount, skipCount, seconds, report: commit ? undefined : text.slice(0, 2500) };
  } finally {
    await claw.close();
  }
}

async function* replayFixes(clone: string) {
  const ecosystem = ECOSYSTEMS.find(({ manifest }) => existsSync(join(clone, manifest)));
  if (!ecosystem) return;
  await using cleanup = new AsyncDisposableStack();
  const directory = await mkdtemp(join(tmpdir(), "claw-bisect-"));
  cleanup.defer(() => rm(directory, { recursive: true }));
  const cwd = join(directory, "clone");
  await runGit(directory, "clone", "-q", clone, cwd);
  for await (const fix of findFixes(directory, ecosystem)) {
    // If the fix is a merge, the exact commit may be one that it merged.
    const fixCommits = (await runGit(cwd, "rev-list", `${fix.commit}^..${fix.commit}`)).split("\n");
    const commitCount = Number(await runGit(cwd, "rev-list", "--count", `${fix.reported}..${fix.tip}`));
    const ours = await measureClaw(directory, fix);
    const baseline = await measureGitBisect(directory, ecosystem, fix);
    const isExact = ours.commit === (fixCommits.includes(baseline.commit) ? baseline.commit : fix.commit);
    yield { fix: fix.commit, commitCount, isExact, ours, baseline };
  }
}

/**
 * Bisects upstream fixes in each clone under `$REPOSITORIES`, with the fix's own test as the scripted reproduction.
 * The baseline is `git bisect run` with an installation at each step. It prints each result to stderr. It requires
 * the package registries, and the baseline runs the clones' code outside a sandbox.
 */
export default async function measureBisection() {
  const directory = process.env.REPOSITORIES;
  if (!directory) {
    console.error("Skipped: set REPOSITORIES to a directory of git clones.");
    return [];
  }
  const results = [];
  for (const name of await readdir(directory)) {
    for await (const result of replayFixes(join(directory, name))) {
      console.error(JSON.stringify({ name, ...result }));
      results.push(result);
    }
  }
  const exactResults = results.filter(({ isExact }) => isExact);
  const unskippedResults = exactResults.filter(({ ours }) => ours.skipCount === 0);
  const isWithinLimit = ({ ours, commitCount }) => ours.runCount <= Math.log2(commitCount) + 6;
  const sumSeconds = (side: string) => exactResults.reduce((total, result) => total + result[side].seconds, 0);
  return [
    { name: "bisect-exact", ours: exactResults.length, baseline: results.length, unit: "fixes" },
    {
      name: "bisect-wrong",
      ours: results.filter(({ isExact, ours }) => ours.commit && !isExact).length,
      unit: "fixes",
    },
    {
      name: "bisect-within-run-limit",
      ours: unskippedResults.filter(isWithinLimit).length,
      baseline: unskippedResults.length,
      unit: "fixes",
    },
    { name: "bisect-time", ours: sumSeconds("ours"), baseline: sumSeconds("baseline"), unit: "s" },
  ];
}
