import { describe, expect, it, vi } from "vitest";
import { callFinish, callTool, hangRequest } from "../../../fakes/model/steps.ts";
import { escalateTier } from "../../../src/coding/tiers.ts";
import {
  createProject,
  createUntestedProject,
  FIX,
  fenceShellScript,
  getLastRun,
  ISSUE,
  REPO,
} from "../../coding/support.ts";
import { startClaw } from "../../support/claw.ts";

const callShell = (command: string) => callTool("shell", { command });
const listCalledRoles = (claw) => claw.model.listTurns().map(({ role }) => role);
const listProposalComments = (claw, number = 1) =>
  claw.listBotComments(number).filter((text) => text.startsWith("### Proposal"));
const createFinding = (title: string, overrides = {}) => ({
  path: "add.sh",
  severity: "major",
  title,
  explanation: `Why: ${title}.`,
  ...overrides,
});
const reportFindings = (...findings) => callFinish({ findings });

const SPEC = {
  approach: "Add, do not subtract.",
  requirements: [
    { statement: "It adds.", acceptance: ["1 and 2 give 3"] },
    { statement: "The README says so.", acceptance: ["It has the word Adds"] },
  ],
  fixtures: ["A pair of numbers"],
  tier: "medium",
};

describe("tier selection", () => {
  it("escalates at 50 and above 500 lines, and never decreases", () => {
    expect([49, 50, 500, 501].map((lines) => escalateTier("small", lines))).toEqual([
      "small",
      "medium",
      "medium",
      "large",
    ]);
    expect([escalateTier("medium", 1), escalateTier("large", 60)]).toEqual(["medium", "large"]);
  });

  it("takes a small fix to one reviewed proposal in four model calls", async () => {
    const claw = await startClaw(createUntestedProject());
    expect(await claw.postComment(1, "/claw fix --tier=huge")).toEqual([expect.stringMatching(/small.*medium.*large/)]);
    await claw.postComment(1, `/claw fix\n${fenceShellScript(`${FIX}\nseq 900 > big.lock`)}`);
    expect(listCalledRoles(claw)).toEqual(["sizer", "implementer", "implementer", "reviewer"]);
    expect(listProposalComments(claw)).toEqual([
      expect.stringContaining("in 1 round: no objection. Tier: small (3 changed lines)"),
    ]);
    expect(claw.repo.listLabels(1)).toEqual(["claw:awaiting-approval"]);

    const [reviewer] = claw.model.listTurns("reviewer");
    expect(reviewer.tools).toEqual(["read", "search", "finish"]);
    expect(reviewer.task).toContain("+echo $(($1 + $2))");
    expect(reviewer.task).not.toContain("Ran the script");

    await claw.approveProposal(1);
    expect(claw.repo.listPullRequests()[0].body).toContain("**Reviewed**");
    expect(claw.repo.listLabels(1)).toEqual([]);
    expect(listCalledRoles(claw)).toHaveLength(4);
  });

  it("runs the large-tier reviewers concurrently after an escalation, without a spec", async () => {
    const claw = await startClaw(createUntestedProject());
    claw.model.enqueueSteps("chaos", hangRequest(), callShell("echo broken > add.sh"), reportFindings());
    claw.model.enqueueSteps("auditor", hangRequest());
    await claw.github
      .actAs("maintainer")
      .createComment(REPO, 1, `/claw fix --tier small\n${fenceShellScript(`${FIX}\nseq 600 > table.txt`)}`);
    await expect.poll(() => listCalledRoles(claw)).toEqual(expect.arrayContaining(["reviewer", "chaos", "auditor"]));
    await expect.poll(() => claw.repo.listLabels(1)).toEqual(["claw:reviewing"]);
    await claw.restart();
    await expect.poll(() => listProposalComments(claw)).toHaveLength(1);

    const { body } = claw.getProposal(1);
    expect(body).toContain("a chaos agent and a whole-codebase reviewer");
    expect(body).toContain("Tier: large, moved up from small");
    expect(body).not.toContain("+broken");
    expect(claw.model.listTurns("auditor")[0].tools).toEqual(["read", "search", "finish"]);
    expect(listCalledRoles(claw).filter((role) => /sizer|analyst|implementer/.test(role))).toEqual([
      "implementer",
      "implementer",
    ]);
  });
});

describe("the spec", () => {
  it("is reviewed, revised and approved before any code, and the change is checked against it", async () => {
    const claw = await startClaw(createUntestedProject());
    claw.model.enqueueSteps("sizer", callFinish({ tier: "medium" }));
    const incompleteSpec = { ...SPEC, requirements: SPEC.requirements.slice(0, 1) };
    const invalidSpec = { ...SPEC, requirements: [{ statement: "It works." }] };
    const revisedSpec = { ...SPEC, outOfScope: ["Multiplying, @outsider"] };
    claw.model.enqueueSteps(
      "analyst",
      ...[invalidSpec, incompleteSpec, SPEC, revisedSpec].map((spec) => callFinish({ spec })),
    );
    claw.model.enqueueSteps("spec-reviewer", callFinish({ objections: [{ title: "The README is forgotten" }] }));
    await claw.postComment(1, `/claw fix\n${fenceShellScript(FIX)}`);

    const firstProposal = claw.getProposal(1);
    expect(firstProposal.body).toMatch(
      /Spec for #1[\s\S]*\*\*R2\.\*\* The README says so[\s\S]*A pair of numbers[\s\S]*2 rounds/,
    );
    expect(claw.model.listTurns("analyst")[1].calls[0].output).toContain("acceptance criterion: R1");
    expect(claw.model.listTurns("spec-reviewer")[1].text).not.toContain("forgotten");

    await claw.postComment(1, "/claw steer leave multiplying out");
    expect(claw.model.listTurns("analyst").at(-1).text).toContain("leave multiplying out");
    expect(claw.getProposal(1).body).toContain("Multiplying, @\u200boutsider");
    await claw.postComment(1, `/claw approve ${firstProposal.id}`);
    await claw.approveProposal(1, "triager");
    expect(listCalledRoles(claw)).not.toContain("implementer");

    await claw.restart();
    await claw.github.actAs("maintainer").pushFiles(REPO, "main", { "NEWS.md": "Meanwhile.\n" });
    const unmetRequirements = { R2: { status: "not met", evidence: "The README is untouched." } };
    claw.model.enqueueSteps(
      "reviewer",
      callFinish({ requirements: unmetRequirements }),
      callFinish({ unasked: ["Adds a LOGO file"] }),
    );
    claw.model.enqueueSteps(
      "implementer",
      callShell(FIX),
      callFinish({}),
      callShell("echo Adds. >> README.md; touch LOGO"),
      callFinish({}),
    );
    await claw.approveProposal(1);

    const turns = claw.model.listTurns("implementer");
    expect(turns[0].task).toMatch(/NEWS\.md[\s\S]*The approved spec[\s\S]*1 and 2 give 3/);
    expect(turns[2].message).toMatch(/Gap in R2[\s\S]*The README is untouched/);
    expect(claw.getProposal(1).body).toMatch(
      /\| R2 \| The README says so\. \| ✅ met[\s\S]*Scope creep:\*\*\n- Adds a LOGO/,
    );
    expect(claw.listGatedWrites()).toEqual([]);
    await claw.approveProposal(1);
    expect(claw.repo.listPullRequests()).toHaveLength(1);
  });

  it("is the only output of a plan run, and applies to the next fix only", async () => {
    const claw = await startClaw({ ...createUntestedProject(), issues: [ISSUE, { ...ISSUE, number: 2 }] });
    claw.model.setDefaultStep("analyst", () => callFinish({ spec: SPEC }));
    const triager = claw.github.actAs("triager");
    await Promise.all([triager.addLabels(REPO, 1, "claw:plan"), triager.createComment(REPO, 2, "/claw plan")]);
    await claw.waitUntilIdle();
    expect(await claw.postComment(1, `/claw fix\n${fenceShellScript(FIX)}`)).toEqual([
      expect.stringContaining("Approve or reject that first"),
    ]);
    await claw.postComment(2, "/claw reject");
    await claw.approveProposal(1);
    expect(claw.listBotComments(1).join()).toContain("The spec is approved.");
    expect(listCalledRoles(claw)).not.toContain("implementer");

    await claw.postComment(1, `/claw fix\n${fenceShellScript(FIX)}`);
    expect(claw.getProposal(1).body).toContain("**Against the spec** that `maintainer` approved");
    expect(claw.model.listTurns("analyst")).toHaveLength(2);
    await claw.approveProposal(1);

    for (const number of [1, 2]) {
      await claw.postComment(number, `/claw fix\n${fenceShellScript("touch NOTE")}`);
      expect(claw.getProposal(number).body).toMatch(/`NOTE`/);
      expect(claw.getProposal(number).body).not.toContain("Against the spec");
    }
  });

  it("is revised for a steer that comes just after the analyst's last step", async () => {
    const claw = await startClaw(createUntestedProject());
    const { runs } = claw.services;
    const listMessages = runs.listSteeringMessages.bind(runs);
    claw.model.enqueueSteps("analyst", () => {
      vi.spyOn(runs, "listSteeringMessages").mockImplementationOnce(async (id) => {
        const steeringMessages = await listMessages(id);
        await runs.steer(id, "comment/late", "leave multiplying out");
        return steeringMessages;
      });
      return callFinish({ spec: SPEC });
    });
    await claw.postComment(1, "/claw plan");
    expect(claw.model.listTurns("analyst").at(-1).text).toContain("leave multiplying out");
  });

  it("applies to a fix that is requested immediately after its approval", async () => {
    const claw = await startClaw(createUntestedProject());
    await claw.postComment(1, "/claw plan");
    const maintainer = claw.github.actAs("maintainer");
    claw.github.hooks.concurrency = 1;
    claw.github.hooks.holdDeliveries();
    await maintainer.createComment(REPO, 1, "/claw approve");
    await maintainer.createComment(REPO, 1, "/claw fix");
    claw.github.hooks.releaseDeliveries();
    await expect.poll(() => claw.model.listTurns("implementer")[0]?.task).toContain("# The approved spec");
    expect(listCalledRoles(claw)).not.toContain("sizer");
  });

  it("survives a restart and a stop, and is proposed with the objection and rebuttal on a deadlock", async () => {
    const claw = await startClaw(createUntestedProject());
    claw.model.setDefaultStep("analyst", () => callFinish({ spec: SPEC, rebuttal: "Nobody adds fractions." }));
    claw.model.setDefaultStep("spec-reviewer", () => callFinish({ objections: [{ title: "Fractions are missing" }] }));
    claw.model.enqueueSteps("analyst", hangRequest());
    claw.model.enqueueSteps("spec-reviewer", hangRequest());
    await claw.github.actAs("maintainer").createComment(REPO, 1, "/claw fix --tier large");
    await expect.poll(() => claw.repo.listLabels(1)).toEqual(["claw:planning"]);
    await expect.poll(() => listCalledRoles(claw)).toEqual(["analyst"]);
    await claw.restart();
    await expect.poll(() => listCalledRoles(claw)).toContain("spec-reviewer");
    await claw.postComment(1, "/claw stop");
    await claw.postComment(1, "/claw resume");
    expect(listCalledRoles(claw)).toEqual(["analyst", "analyst", "spec-reviewer", "spec-reviewer", "analyst"]);
    expect(claw.getProposal(1).body).toMatch(
      /did not end in agreement[\s\S]*Fractions are missing[\s\S]*> Nobody adds/,
    );
    expect(claw.repo.listLabels(1)).toEqual(["claw:needs-human"]);

    await claw.postComment(1, "/claw reject not now");
    expect((await getLastRun(claw)).state).toBe("done");
    expect(listCalledRoles(claw)).not.toContain("implementer");
  });
});

describe("the review of a change", () => {
  it("deadlocks after three rounds or on a repeated objection, and restarts after a steer", async () => {
    const claw = await startClaw(createUntestedProject());
    let editCount = 0;
    claw.model.setDefaultStep("implementer", ({ recent }) =>
      recent.length > 0 ? callFinish({ rebuttal: "It cannot happen." }) : callShell(`echo ${++editCount} >> NOTE`),
    );
    const minorFinding = createFinding("A typo", { severity: "minor" });
    claw.model.enqueueSteps(
      "reviewer",
      reportFindings(createFinding("First")),
      reportFindings(createFinding("Second")),
      reportFindings(createFinding("Third"), minorFinding),
    );
    await claw.postComment(1, "/claw fix");
    expect(editCount).toBe(3);
    expect(listProposalComments(claw)).toEqual([
      expect.stringMatching(
        /after 3 rounds[\s\S]*\*\*Third\*\*[\s\S]*> It cannot happen\.[\s\S]*1 remark[\s\S]*A typo/,
      ),
    ]);
    expect(claw.model.listTurns("reviewer")[1].text).not.toContain("First");
    expect(claw.repo.listLabels(1)).toEqual(["claw:needs-human"]);

    claw.model.enqueueSteps(
      "reviewer",
      reportFindings(createFinding("Overflow", { line: 1 })),
      reportFindings(createFinding("It wraps round", { line: 1 })),
    );
    await claw.postComment(1, "/claw steer fix the third");
    expect(editCount).toBe(5);
    expect(claw.getProposal(1).body).toMatch(/was raised a second time[\s\S]*It wraps round/);

    await claw.postComment(1, "/claw steer never mind that");
    expect(claw.model.listTurns("reviewer").at(-1).text).toContain("never mind that");
    expect(claw.getProposal(1).body).toContain("no objection");
    expect(claw.repo.listLabels(1)).toEqual(["claw:awaiting-approval"]);
  });

  it("posts no security finding in a public repository, and withholds pre-existing ones from the implementer", async () => {
    const claw = await startClaw(createUntestedProject());
    const preexistingFinding = createFinding("OLD-VULNERABILITY", { security: true, preexisting: true });
    claw.model.setDefaultStep("reviewer", () =>
      reportFindings(preexistingFinding, createFinding("NEW-VULNERABILITY", { security: true })),
    );
    claw.model.enqueueSteps(
      "implementer",
      callShell(FIX),
      callFinish({}),
      callFinish({ rebuttal: "NEW-VULNERABILITY is out of reach." }),
    );
    await claw.postComment(1, "/claw fix");
    expect(claw.getProposal(1).body).toContain("1 objection about security");
    await claw.postComment(1, "/claw explain");

    // The answer to an objection stays private even when the last review no longer has that objection.
    const performanceFinding = createFinding("Slow");
    claw.model.enqueueSteps(
      "reviewer",
      reportFindings(createFinding("NEW-VULNERABILITY", { security: true }), performanceFinding),
      reportFindings(performanceFinding),
    );
    claw.model.enqueueSteps(
      "implementer",
      callFinish({}),
      callShell("touch NOTE"),
      callFinish({ rebuttal: "NEW-VULNERABILITY is not exploitable." }),
    );
    await claw.postComment(1, "/claw steer think again");
    expect(claw.getProposal(1).body).toMatch(/\*\*Slow\*\*[\s\S]*public:\*\* the implementer's answers/);
    await claw.approveProposal(1);

    expect(JSON.stringify(claw.github.requests)).not.toContain("-VULNERABILITY");
    const { text } = claw.model.listTurns("implementer").at(-1);
    expect([text.includes("NEW-VULNERABILITY"), text.includes("OLD-VULNERABILITY")]).toEqual([true, false]);
    expect(listCalledRoles(claw)).not.toContain("learner");
    const journal = await claw.services.runs.getJournal((await getLastRun(claw)).id).read();
    expect(JSON.stringify(journal.filter(({ kind }) => kind === "private"))).toMatch(/OLD-VULNERABILITY.*out of reach/);
  });
});

describe("/claw audit", () => {
  const findings = [
    createFinding("Arguments reach eval", { security: true, line: 1 }),
    createFinding("Arguments are not checked"),
    createFinding("The runner hides errors", { path: "check.sh", line: 2 }),
  ];

  it("discloses neither security findings nor their existence in a public repository", async () => {
    const claw = await startClaw({ ...createProject(), telegram: true });
    claw.model.enqueueSteps(
      "auditor",
      callTool("read", { path: "add.sh" }),
      reportFindings(...findings),
      reportFindings(findings[2]),
    );
    const [, report] = await claw.postComment(1, "/claw audit the shell scripts", "triager");
    const { id } = await getLastRun(claw);
    expect(report).toMatch(/1 finding[\s\S]*The runner hides errors\*\* \(major, `check\.sh:2`\)/);
    expect(claw.model.listTurns("auditor")[0].task).toContain("the shell scripts");
    expect(await claw.postComment(1, "/claw explain")).toEqual([expect.stringContaining("The runner hides errors")]);
    await claw.postComment(1, "/claw status");
    expect(JSON.stringify(claw.github.requests)).not.toContain("Arguments");
    expect(JSON.stringify(await claw.services.runs.getJournal(id).read())).toContain("Arguments reach eval");
    expect(JSON.stringify(claw.telegram.listMessages("maintainer"))).toContain("Arguments reach eval");

    const [, reportWithoutSecurityFindings] = await claw.postComment(1, "/claw audit");
    const stripRunIds = (comment: string) => comment.replace(/show \w+|<!--.*-->/g, "");
    expect(stripRunIds(reportWithoutSecurityFindings)).toBe(stripRunIds(report));
  });

  it("posts all findings in a private repository", async () => {
    const { files, issues } = createProject();
    const claw = await startClaw({ issues, repos: { [REPO]: { files, private: true } } });
    claw.model.enqueueSteps("auditor", reportFindings(...findings));
    expect((await claw.postComment(1, "/claw audit")).at(-1)).toMatch(/3 findings[\s\S]*Arguments reach eval/);
    expect(claw.listGatedWrites()).toEqual([]);
  });
});
