import { afterAll, beforeAll, expect, it } from "vitest";
import { launchClaw, REPO } from "../../../fakes/claw.ts";
import { createGitFixture } from "../../../fakes/git-repositories.ts";
import { callFinish, callTool } from "../../../fakes/model/steps.ts";
import { fenceShellScript } from "../../../fakes/sample-project.ts";

const buildScript = (name: string, expected: number) =>
  `value=$(sh calc.sh ${name}) || exit 2\necho "${name} is $value"\n[ "$value" = ${expected} ]`;

/** Creates a report that `sh calc.sh NAME` prints `actual`, not `expected`. */
const createReport = (name: string, expected: number, actual: number) =>
  `In 1.1.0:\n\n${fenceShellScript(buildScript(name, expected))}\n\n\`\`\`text\n${name} is ${actual}\n\`\`\``;

const ISSUES = [
  { number: 1, title: "sum is wrong", body: createReport("sum", 3, 4) },
  { number: 2, title: "product is wrong", body: "It is 7 in 1.1.0." },
  { number: 3, title: "zero is wrong", body: createReport("zero", 0, 1) },
  { number: 4, title: "power is wrong", body: createReport("power", 8, 9) },
  { number: 5, title: "XSS in sum", body: createReport("sum", 3, 4) },
  { number: 6, title: "1 + 2 gives 4", body: createReport("sum", 3, 4) },
  { number: 7, title: "Add a README", body: "Say what this is." },
  { number: 8, title: "Support division", body: "A closed pull request mentions this." },
  { number: 9, title: "Divide", body: "For #8.", state: "closed", pull: {} },
];

const git = createGitFixture();
let claw: Awaited<ReturnType<typeof launchClaw>>;
let commits: Record<string, string>;

beforeAll(async () => {
  const { path, createCommit, runShell } = git.createRepository(
    String.raw`printf '%s\n' sum=4 product=6 zero=0 'set -u; eval echo \$$1' > calc.sh`,
  );
  runShell("git tag v1.0.0");
  const regression = createCommit("sed -i s/product=6/product=7/ calc.sh", "Speed up product");
  runShell("git tag -a -m Release v1.1.0");
  const fix = createCommit("sed -i s/sum=4/sum=3/ calc.sh", "Correct sum");
  createCommit(":", "Rename variables, see #5, #6 and #7");
  runShell("git tag v1.2.0");
  commits = { regression, fix, tip: createCommit("echo Calculator > README.md", "Add a README") };
  claw = await launchClaw({ repos: { [REPO]: { from: path } }, issues: ISSUES });
});

afterAll(async () => {
  await claw.close();
  git.close();
});

it("bisects a fixed issue without the model, and closes it on approval", async () => {
  await claw.github.actAs("triager").addLabels(REPO, 1, "claw:verify");
  await claw.waitUntilIdle();
  const { body } = claw.getProposal(1);
  expect(body).toContain(`The fix is ${commits.fix} (“Correct sum”), first released in \`v1.2.0\``);
  expect(body).toContain("/claw fix Add the reproduction as a regression test");
  expect(claw.model.listTurns("reproducer")).toHaveLength(1);
  expect(claw.listGatedWrites()).toEqual([]);

  await claw.approveProposal(1);
  expect(claw.repo.getIssue(1)).toMatchObject({ state: "closed", state_reason: "completed" });
  expect(claw.listBotComments(1).join()).toContain(`This was fixed by ${commits.fix}`);
});

it("bisects to the commit that introduced a bug, and holds a later fix to the original reproduction", async () => {
  const files = [{ path: "tests/product.sh", content: buildScript("product", 6) }];
  const reproduction = { files, command: "sh tests/product.sh", failureOutput: "product is 7" };
  claw.model.enqueueSteps("reproducer", callFinish({ reproduction }));
  const report = (await claw.postComment(2, "/claw verify")).at(-1);
  expect(report).toContain(`**Still reproduces at ${commits.tip}.** It was introduced by ${commits.regression}`);

  const runShell = (command: string) => callTool("shell", { command });
  const finish = callFinish({ title: "Correct product", summary: "Corrects it." });
  const [weakenTest, fixSource] = [runShell("sed -i s/6/7/ tests/*"), runShell("sed -i s/7/6/ tests/* calc.sh")];
  claw.model.enqueueSteps("implementer", weakenTest, finish, fixSource, finish);
  await claw.postComment(2, "/claw fix");
  expect(claw.model.listTurns("implementer")[2].message).toMatch(/does not pass[\s\S]*product is 7/);
  const { body } = claw.getProposal(2);
  for (const text of ["reproduction from `/claw verify` passes", "+product=6", "tests/product.sh"])
    expect(body).toContain(text);
});

it.each([
  [3, /\*\*Could not reproduce\.\*\*[\s\S]*calc\.sh zero[\s\S]*Question for the reporter/],
  [4, /Could not run the reproduction at \w{40}: the command failed for another reason[\s\S]*power: /],
])("explains the result for #%i, and proposes nothing", async (number, expected) => {
  const replies = (await claw.postComment(number, "/claw verify")).join("\n");
  expect(replies).toMatch(expected);
  expect(replies).not.toContain("/claw approve");
});

it("neither shows a security report to the model nor says why", async () => {
  const turnCount = claw.model.listTurns().length;
  const replies = await claw.postComment(5, "/claw verify");
  expect(replies).toEqual([expect.stringContaining("leaves this issue to the maintainers")]);
  expect(replies[0]).not.toMatch(/XSS|security/i);
  expect(claw.model.listTurns()).toHaveLength(turnCount);
});

it("sweeps the issues that merged changes mention, and marks each close as proved or judged from reading", async () => {
  const citeReadme = (quote: string) =>
    callFinish({
      resolution: { commit: commits.tip, citations: [{ path: "README.md", line: 1, quote }] },
      reason: "It has one.",
    });
  claw.model.enqueueSteps("resolution-checker", citeReadme("Invented"), citeReadme("Calculator"));
  const replies = (await claw.postComment(3, "/claw sweep --fixed")).join("\n");
  expect(claw.model.listTurns("resolution-checker")[1].calls[0].output).toContain("does not match");
  const { body } = claw.getProposal(3);
  expect(body).toContain(`(#6) as fixed by ${commits.fix}. **Proved**`);
  expect(body).toContain(`(#7) as fixed by ${commits.tip}. **Judged from reading**`);
  expect(replies).not.toMatch(/#8|XSS/);

  await claw.approveProposal(3);
  expect([5, 6, 7, 8].map((number) => claw.repo.getIssue(number).state)).toEqual(["open", "closed", "closed", "open"]);
});
