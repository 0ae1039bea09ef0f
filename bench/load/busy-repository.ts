import { FIX, fenceShellScript, generateFiles, PROJECT } from "../../fakes/sample-project.ts";
import { createRange, type LoadEnvironment, waitUntil } from "./environment.ts";
import { CRASH_REPORT, requestTriage, seedBacklog, seedPair } from "./scenarios.ts";

/** Typical input sizes. Each is multiplied by `scale`. */
export const TYPICAL_SIZES = {
  backlog: 300,
  comments: 30,
  cluster: 10,
  swept: 5,
  runs: 15,
  files: 100,
  changed: 10,
  merged: 5,
};

const generateSource = (word: string) =>
  createRange(50).reduce((text, line) => `${text}export const ${word}${line} = ${line};\n`, "");
const FAILURE_PATTERN = /Claw could not|is not a command|needs \w+ access|There is no|Nothing (is|to)/;

/** Seeds a repository with a backlog, a long thread, a large cluster, a large pull request and merged pull requests. */
async function seedRepository(environment: LoadEnvironment, repo: string, scale: number) {
  const createScaledRange = (name: keyof typeof TYPICAL_SIZES) => createRange(TYPICAL_SIZES[name] * scale);
  const fakeRepo = environment.github.getRepo(repo);
  const comments = createScaledRange("comments").map((index) => ({
    author: `user${index}`,
    body: `Me too, on 1.${index}.\n\n${CRASH_REPORT}`,
  }));
  const settings = {
    ".github/claw.yml": `${PROJECT[".github/claw.yml"]}sweep: { clusters: ${createScaledRange("swept").length} }\n`,
  };
  await environment.maintainer.pushFiles(repo, "main", {
    ...generateFiles(createScaledRange("files").length),
    ...PROJECT,
    ...settings,
  });
  const [inbox, otherIssue] = seedBacklog(
    environment,
    repo,
    createScaledRange("backlog").length,
    createScaledRange("swept").length,
  );
  const [thread] = fakeRepo.seedItems([{ title: "add subtracts", body: CRASH_REPORT, comments }]);
  const cluster = fakeRepo.seedItems(
    createScaledRange("cluster").map(() => ({ title: "Export drops the fonts", body: CRASH_REPORT })),
  );
  for (const index of createScaledRange("merged")) {
    const { number } = await environment.maintainer.openPullRequest(repo, { title: `Change ${index}` });
    await environment.maintainer.mergePullRequest(repo, number);
  }
  const files = Object.fromEntries(
    createScaledRange("changed").map((index) => [`feature/${index}.js`, generateSource("value")]),
  );
  const { number: pullNumber } = await environment.maintainer.openPullRequest(repo, {
    title: "Add a feature",
    branch: "feature",
    files,
  });
  const reviewComments = createScaledRange("changed").map((index) => ({
    path: `feature/${index}.js`,
    line: 1,
    body: "Is this needed?",
  }));
  await environment.github
    .actAs("admin")
    .submitReview(repo, pullNumber, { body: "Some questions.", comments: reviewComments });
  await environment.maintainer.pushFiles(repo, "main", { "NEWS.md": "News.\n" });
  return { fakeRepo, createScaledRange, inbox, otherIssue, thread, cluster, pullNumber };
}

/** Posts each comment command in sequence. `measure` times each one until Claw is idle. */
export async function runCommentCommands(environment: LoadEnvironment, repo: string, scale: number, measure) {
  const hookUrl = environment.github.hooks.url;
  environment.github.hooks.url = undefined;
  const { fakeRepo, createScaledRange, inbox, otherIssue, thread, cluster, pullNumber } = await seedRepository(
    environment,
    repo,
    scale,
  );
  environment.github.hooks.url = hookUrl;
  const listBotComments = (number: number) =>
    fakeRepo.listComments(number).filter(({ user }) => user.login === environment.github.app.login);
  const getProposalId = (number: number) =>
    listBotComments(number)
      .flatMap(({ body }) => /^\/claw approve (\w+)$/m.exec(body)?.[1] ?? [])
      .at(-1);

  async function runCommand(name: string, number: number, text = name) {
    let id: number;
    await measure(name, async () => {
      ({ id } = await environment.maintainer.createComment(repo, number, `/claw ${text}`));
      await environment.waitUntilIdle();
    });
    const replies = listBotComments(number).filter((comment) => comment.id > id);
    const failure = replies.find(({ body }) => FAILURE_PATTERN.test(body));
    if (failure) throw new Error(`/claw ${name} failed: ${failure.body}`);
  }

  for (const _ of createScaledRange("runs")) await requestTriage(environment, repo, seedPair(environment, repo));
  await environment.waitUntilIdle();

  await measure("first similar", async () => {
    await environment.maintainer.createComment(repo, otherIssue, "/claw similar");
    const getLatestRun = async () => (await environment.runs.list({ repoId: fakeRepo.id, number: otherIssue }))[0];
    await waitUntil("the backlog is read", async () => (await getLatestRun())?.state === "done");
  });
  await runCommand("similar", thread);
  await runCommand("triage", cluster[0], `triage ${cluster.map((number) => `#${number}`).join(" ")}`);
  for (const name of ["help", "status", "pending", "explain"]) await runCommand(name, cluster[0]);
  await runCommand("steer", cluster[0], "steer Look again.");
  await runCommand("approve", cluster[0], `approve ${getProposalId(cluster[0])}`);
  await runCommand("undo", cluster[0], `undo ${getProposalId(cluster[0])}`);
  await runCommand("distinct", thread, `distinct #${otherIssue}`);
  for (const name of ["sweep", "stop", "resume"]) await runCommand(name, inbox);

  await runCommand("remember", thread, "remember Quote every variable.");
  await runCommand("lessons", thread);
  await runCommand("forget", thread, `forget ${/`(\w+)`/.exec(listBotComments(thread).at(-1).body)[1]}`);
  await runCommand("ask", thread, "ask Where are sums made?");
  await runCommand("plan", thread);
  await runCommand("reject", thread, `reject ${getProposalId(thread)}`);
  await runCommand("audit", otherIssue);
  const largeChangeScript = `for n in $(seq ${createScaledRange("changed").length}); do seq 50 > data-$n.txt; done`;
  await runCommand("fix", thread, `fix --tier small\n${fenceShellScript(`${FIX}\n${largeChangeScript}`)}`);
  await runCommand("approve a fix", thread, `approve ${getProposalId(thread)}`);
  await runCommand("release", otherIssue, "release 1.0.0");

  for (const name of ["review", "address review", "merge", "rebase"]) await runCommand(name, pullNumber);
  const log = `${"Installing a package\n".repeat(2000 * scale)}not ok 1 - tests/zero.sh\n`;
  environment.github.ci.reportCheck(repo, fakeRepo.getSha("feature"), { conclusion: "failure", log });
  await runCommand("fix ci", pullNumber);
  return { cluster };
}
