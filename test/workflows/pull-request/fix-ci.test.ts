import { expect, test } from "vitest";
import { callFinish, callTool } from "../../../fakes/model/steps.ts";
import { classifyCiFailure } from "../../../src/workflows/pull-request/ci/classification.ts";
import { extractFailedSteps, sanitizeLog } from "../../../src/workflows/pull-request/ci/log.ts";
import { ISSUE } from "../../coding/support.ts";
import { startClaw } from "../../support/claw.ts";
import {
  BREAKING_FILES,
  FAILING_LOG,
  FIX_SCRIPT,
  fenceShellScript,
  getLastRun,
  PASSING_PROJECT_FILES,
  REPO,
  startWithTestedPullRequest,
} from "./support.ts";

const reportFailure = (claw, sha: string, overrides = {}) =>
  claw.github.ci.reportCheck(REPO, sha, { conclusion: "failure", log: FAILING_LOG, ...overrides });

const createEditSteps = (command: string) => [
  callTool("shell", { command }),
  callFinish({ title: "Fix add", summary: "Fixed." }),
];

test("a real failure is reproduced and fixed, and secrets in the log are redacted", async () => {
  const { claw, head, getHeadSha } = await startWithTestedPullRequest({ files: BREAKING_FILES });
  const secrets = [`ghp_${"aB3".repeat(12)}`, "hunter2-deploy", "c2VjcmV0OnZhbHVl"];
  const leakedText = `${secrets[0]}\nDB_PASSWORD=${secrets[1]}\n> Authorization: Basic ${secrets[2]}\n`;
  claw.github.ci.reportCheck(REPO, claw.repo.getSha("main"), { conclusion: "success" });
  reportFailure(claw, head, { log: leakedText + FAILING_LOG, summary: leakedText });
  await claw.waitUntilIdle();
  expect(claw.listBotComments(1)).toEqual([]);

  claw.model.enqueueSteps(
    "implementer",
    ...createEditSteps("echo beside the point > notes.txt"),
    ...createEditSteps(FIX_SCRIPT),
  );
  await claw.postComment(1, "/claw fix ci");
  const turns = claw.model.listTurns("implementer");
  expect(turns[0].task).toContain("not ok 1 - tests/sum.sh");
  expect(turns[2].message).toContain("these tests still fail");
  expect(claw.getProposal(1).body).toMatch(/Fails before and passes after.*`CI \/ test`.*a real failure/s);
  const allOutput = JSON.stringify([claw.model.requests, claw.listBotComments(1)]);
  for (const secret of secrets) expect(allOutput).not.toContain(secret);

  await claw.approveProposal(1);
  expect(claw.repo.readFile(getHeadSha(), "add.sh")).toContain("$1 + $2");
});

test("a lost runner, a flaky check, an old head and a failure on the base get no patch", async () => {
  const { claw, head } = await startWithTestedPullRequest();
  const { ci } = claw.github;
  const runFixCi = async () => (await claw.postComment(1, "/claw fix ci")).join();
  const pushNotes = (text: string) => claw.github.actAs("maintainer").pushFiles(REPO, "notes", { "notes.txt": text });

  const message = "The hosted runner lost communication with the server.";
  reportFailure(claw, head, {
    log: null,
    annotations: [{ path: ".github", start_line: 1, annotation_level: "failure", message }],
  });
  expect(await runFixCi()).toContain("it lost its runner");

  const secondHead = await pushNotes("second");
  expect(await runFixCi()).toContain(`No check has failed on the head, ${secondHead}`);

  ci.reportCheck(REPO, secondHead, { conclusion: "success" });
  reportFailure(claw, secondHead);
  expect(await runFixCi()).toContain("flaky");

  const thirdHead = await pushNotes("third");
  for (const sha of [thirdHead, claw.repo.getSha("main")]) {
    reportFailure(claw, sha);
    ci.reportStatus(REPO, sha, { context: "deploy", state: "error" });
  }
  expect((await runFixCi()).match(/fails on the base too/g)).toHaveLength(2);
  expect(claw.model.listTurns()).toEqual([]);
});

test("the sandbox detects a flaky test, and a test that fails on a base that CI never checked", async () => {
  const { claw, head } = await startWithTestedPullRequest({
    repo: { files: { ...PASSING_PROJECT_FILES, ...BREAKING_FILES } },
    files: { "tests/flaky.sh": "[ -e /tmp/ran ] || { touch /tmp/ran; false; }\n" },
  });
  reportFailure(claw, head);
  reportFailure(claw, head, { name: "extra", log: "not ok 1 - tests/flaky.sh\n1..1\n" });
  const reply = (await claw.postComment(1, "/claw fix ci")).join();
  expect(reply).toContain("(`tests/sum.sh`): it fails on the base too");
  expect(reply).toContain("(`tests/flaky.sh`): flaky");
  expect(claw.model.listTurns()).toEqual([]);
});

test("on Claw's own pull request a run starts automatically, once for each head and three times at most", async () => {
  const claw = await startClaw({ issues: [ISSUE] });
  await claw.postComment(1, `/claw fix\n${fenceShellScript("echo one > notes.txt")}`);
  await claw.approveProposal(1);
  const [{ number, head }] = claw.repo.listPullRequests();
  const countFixCiRuns = async () => {
    await claw.waitUntilIdle();
    return (await claw.services.runs.list()).filter(({ workflow }) => workflow === "fix-ci").length;
  };

  claw.github.ci.reportCheck(REPO, head.sha, { workflow: "Slow" });
  reportFailure(claw, head.sha, { log: fenceShellScript("echo two >> notes.txt") });
  expect(await countFixCiRuns()).toBe(0);
  claw.github.ci.reportCheck(REPO, head.sha, { workflow: "Slow", conclusion: "success" });
  claw.github.ci.reportStatus(REPO, head.sha, { context: "deploy", state: "failure" });
  expect(await countFixCiRuns()).toBe(1);
  expect(claw.getProposal(number).body).toContain("did not reproduce");
  expect(claw.repo.getSha(head.ref)).toBe(head.sha);
  await claw.approveProposal(number);
  expect((await getLastRun(claw)).summary).toContain("Pushed");

  reportFailure(claw, head.sha, { name: "late" });
  expect(await countFixCiRuns()).toBe(1);
  for (const expected of [2, 3, 3, 3]) {
    const sha = await claw.github
      .actAs("maintainer")
      .pushFiles(REPO, head.ref, { "notes.txt": claw.repo.getSha(head.ref) });
    reportFailure(claw, sha, { conclusion: "cancelled", log: "" });
    expect(await countFixCiRuns()).toBe(expected);
  }
  expect(claw.listBotComments(number).filter((body) => body.includes("reached its limit"))).toHaveLength(1);
  expect(claw.repo.listLabels(number)).toContain("claw:needs-human");
});

const createFailure = (overrides = {}) => ({
  name: "test",
  conclusion: "FAILURE",
  output: "",
  tests: [],
  ...overrides,
});

test.each([
  ["a new test beside the base's", { tests: ["a", "b"] }, [createFailure({ tests: ["a"] })]],
  ["a broken build where the base fails a test", {}, [createFailure({ tests: ["a"] })]],
  ["a failed test where the base names none", { tests: ["a"] }, [createFailure()]],
  ["a base that only lost its runner", {}, [createFailure({ conclusion: "CANCELLED" })]],
  ["a job that timed out", { conclusion: "CANCELLED", output: "has exceeded the maximum execution time of 6h" }, []],
  ["a failed test before a runner shutdown", { tests: ["a"], output: "runner has received a shutdown signal" }, []],
])("%s is still a real failure", (_, overrides, baseFailures) => {
  expect(classifyCiFailure(createFailure(overrides), { hasPassed: false, baseFailures })).toBe("real");
});

test("a log is reduced to its failed step, without timestamps or color codes", () => {
  const step = ["##[group]Run npm test", "\x1b[31mboom\x1b[0m", "##[error]Exit code 1."];
  const log = ["##[group]Run npm ci", "added", ...step, "Post job cleanup."]
    .map((line) => `2027-01-02T10:00:00.0000000Z ${line}`)
    .join("\r\n");
  expect(extractFailedSteps(sanitizeLog(log))).toBe("##[group]Run npm test\nboom\n##[error]Exit code 1.");
});
