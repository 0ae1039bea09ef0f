// `npm run fixture` records the current format's fixture: an unfinished run of every workflow, a pending proposal of
// every action kind, and git bundles of the two repositories. It never overwrites a fixture: a released one is frozen.
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { REPO } from "../../../fakes/claw.ts";
import { callFinish, callTool, hangRequest, type Step } from "../../../fakes/model/steps.ts";
import { writeBackup } from "../../../src/storage/backup-file.ts";
import { FORMAT_VERSION } from "../../../src/storage/format.ts";
import { exportKeys } from "../../support/store.ts";
import {
  CRASH_TITLE,
  formatShellBlock,
  LIBRARY_REPO,
  launchWorkflowEnvironment,
  NEW_ISSUE,
  openPullRequests,
  PULL_NUMBERS,
  runWithoutWebhooks,
} from "./workflow-environment.ts";

const WIDGETS_FILES = {
  "README.md": "# Widgets\n",
  ".github/claw.yml": "test: sh test.sh\nsuggest: { duplicates: true }\n",
  "add.sh": "echo $(($1 - $2))\n",
  "test.sh": '[ "$(sh add.sh 1 0)" = 1 ]\n',
};
const LIBRARY_FILES = {
  "package.json": '{ "name": "library", "version": "1.0.0" }\n',
  ".github/claw.yml": `setup: "true"\ndependents: [${REPO}]\n`,
};

const outputDirectory = join(import.meta.dirname, `${FORMAT_VERSION}-workflows`);
await mkdir(outputDirectory);

const claw = await launchWorkflowEnvironment({ widgets: { files: WIDGETS_FILES }, library: { files: LIBRARY_FILES } });
const { github, model, repo } = claw;
const maintainer = github.actAs("maintainer");

async function waitUntil(isSatisfied: () => boolean | Promise<boolean>): Promise<void> {
  const signal = AbortSignal.timeout(60_000);
  while (!(await isSatisfied())) await sleep(50, undefined, { signal });
}

async function createBranches(): Promise<void> {
  for (const branch of Object.keys(PULL_NUMBERS)) {
    await maintainer.pushFiles(REPO, branch, { [`${branch}.txt`]: "one\n" }, { from: repo.getSha("main") });
  }
  await maintainer.pushFiles(REPO, "main", { "later.txt": "later\n" });
}

async function startIssueRuns(): Promise<void> {
  await claw.postComment(1, `/claw fix\n${formatShellBlock("sed -i 's/ - / + /' add.sh")}`);
  await claw.postComment(2, "/claw plan");
  await claw.postComment(14, `/claw fix --tier large\n${formatShellBlock("echo 'echo $(($1 - $2))' > subtract.sh")}`);
  const evidence = [5, 6].map((item) => ({ item, quote: CRASH_TITLE }));
  const items = [
    { number: 5, verdict: "canonical", reason: "It is the oldest." },
    { number: 6, verdict: "duplicate", target: 5, reason: "The titles are equal.", evidence, carry: ["Report 6"] },
  ];
  model.enqueueSteps("triager", callFinish({ items }));
  await claw.postComment(5, "/claw triage #5 #6");
  await claw.postComment(7, "/claw triage #7 #8");
  await claw.approveProposal(7);
  await claw.postComment(7, "/claw undo");
  await claw.postComment(9, "/claw triage #9 #10");
  await claw.approveProposal(9);
  await claw.postComment(10, "/claw distinct #9", "outsider");
}

async function startPullRequestRuns(): Promise<void> {
  await claw.postComment(PULL_NUMBERS.amend, `/claw fix add a line\n${formatShellBlock("echo two >> amend.txt")}`);
  await claw.postComment(PULL_NUMBERS["address-review"], "/claw address review");
  await claw.postComment(PULL_NUMBERS["fix-ci"], "/claw fix ci");
  await claw.postComment(PULL_NUMBERS.rebase, "/claw rebase");
  await claw.postComment(PULL_NUMBERS.merge, "/claw merge");
}

/** Merging the version bump makes `release` propose the tag, and starts `follow-up`. */
async function startReleaseRuns(): Promise<void> {
  for (const command of ["/claw release 1.1.0", "/claw approve"]) {
    await maintainer.createComment(LIBRARY_REPO, 1, command);
    await claw.waitUntilIdle();
  }
  await maintainer.mergePullRequest(LIBRARY_REPO, 2);
  await claw.waitUntilIdle();
}

/** Starts a run whose model call for `role` never returns, after the responses in `completedSteps`. */
async function startHangingRun(role: string, startRun: () => Promise<unknown>, ...completedSteps: Step[]) {
  const expectedTurnCount = model.listTurns(role).length + completedSteps.length + 1;
  model.enqueueSteps(role, ...completedSteps, hangRequest());
  await startRun();
  await waitUntil(() => model.listTurns(role).length >= expectedTurnCount);
}

/** These workflows never wait for a maintainer, so they are recorded during an execution, as a crash leaves them. */
async function startInterruptedRuns(): Promise<void> {
  const readStep = callTool("read", { path: "README.md" });
  const postCommand = (number: number, command: string) => maintainer.createComment(REPO, number, command);
  await startHangingRun("triager", () => postCommand(13, "/claw sweep"));
  await startHangingRun("answerer", () => postCommand(3, "/claw ask Which shell is required?"), readStep);
  await startHangingRun("auditor", () => postCommand(4, "/claw audit"), readStep);
  await startHangingRun("pull-reviewer", () => postCommand(PULL_NUMBERS.review, "/claw review"), readStep);
  await startHangingRun("suggester", () => github.actAs("outsider").openIssue(REPO, NEW_ISSUE));
  // `similar` calls no model, so its request for the candidates is held instead.
  const fault = github.injectFault({ body: "query Items", hold: "before" });
  await postCommand(15, "/claw similar #12");
  await fault.reached;
}

try {
  await runWithoutWebhooks(claw, async () => {
    await createBranches();
    await openPullRequests(claw);
  });
  await startIssueRuns();
  await startPullRequestRuns();
  await startReleaseRuns();
  await startInterruptedRuns();
  // Keys with a TTL would make the restored state depend on the fixture's age.
  const entries = (await exportKeys(claw.services.store)).filter(({ expiresAt }) => !expiresAt);
  await writeBackup(join(outputDirectory, "store.jsonl.gz"), entries);
  for (const [name, fullName] of Object.entries({ widgets: REPO, library: LIBRARY_REPO })) {
    github.getRepo(fullName).runGit("bundle", "create", join(outputDirectory, `${name}.bundle`), "HEAD", "--branches");
  }
  console.log(`Wrote ${entries.length} keys to ${outputDirectory}.`);
} finally {
  await claw.close();
}
