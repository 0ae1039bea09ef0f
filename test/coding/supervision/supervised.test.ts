import { describe, expect, it } from "vitest";
import { callTool } from "../../../fakes/model/index.ts";
import { startClawWithTelegram } from "../../channels/telegram/support.ts";
import { startClaw } from "../../support/claw.ts";
import { ADD_TEST, createUntestedProject, FIX_SOURCE, getLastRun, REPO } from "../support.ts";

const createShellCall = (command: string) => callTool("shell", { command });
const createSupervisedProject = () =>
  createUntestedProject({}, "supervised: true\nallowed_commands: [sh check.sh, cat *]\n");
const listToolOutputs = (claw) =>
  claw.model
    .listTurns("implementer")
    .at(-1)
    .calls.map(({ output }) => output);

describe("supervised mode", () => {
  it("proposes each unlisted command in full, releases the sandbox while waiting, and applies the decision", async () => {
    const claw = await startClaw(createSupervisedProject());
    const longScript = `${ADD_TEST}\n${FIX_SOURCE}\necho once >> README.md\n${"# ``` padding\n".repeat(600)}true`;
    const compoundCommand = "cat add.sh; rm README.md";
    const install = callTool("install", { command: "npm install left-pad" });
    claw.model.enqueueSteps(
      "implementer",
      createShellCall("cat add.sh && sh check.sh"),
      createShellCall(longScript),
      createShellCall(compoundCommand),
      install,
    );

    await claw.postComment(1, "/claw fix");
    expect(claw.getProposal(1).body).toContain(`\n${longScript}\n`);
    expect(claw.getProposal(1).body).toContain("604 lines");
    expect(claw.getProposal(1).body).toContain("It has no network.");
    expect((await getLastRun(claw)).state).toBe("waiting");
    expect(await claw.services.sandboxes.list()).toEqual([]);
    expect(JSON.stringify(claw.model.listTurns("implementer")[0].body.tools)).toContain("`sh check.sh`, `cat *`");
    await claw.approveProposal(1, "triager");
    expect(claw.model.listTurns("implementer")).toHaveLength(2);

    await claw.approveProposal(1);
    expect(claw.getProposal(1).body).toContain(compoundCommand);
    await claw.postComment(1, `/claw reject ${claw.getProposal(1).id} we need the README`);
    expect(claw.getProposal(1).body).toContain("It can reach `registry.npmjs.org`");
    await claw.postComment(1, "/claw steer no new dependencies");

    expect(listToolOutputs(claw)).toEqual([
      expect.stringContaining("ok 1"),
      "[Exit code 0]",
      expect.stringMatching(/a maintainer rejected .* we need the README$/),
      expect.stringContaining("new instructions"),
    ]);
    expect(claw.model.listTurns("implementer").at(-1).message).toContain("no new dependencies");
    expect(claw.getProposal(1).body).toContain("+echo $(($1 + $2))");
    expect(claw.getProposal(1).body.match(/^\+once$/gm)).toHaveLength(1);
    expect(claw.listGatedWrites()).toEqual([]);
  });

  it("rejects undisplayable commands, and never starts an approved command twice", async () => {
    const claw = await startClaw(createSupervisedProject());
    const undisplayable = [`echo ${"a".repeat(13_000)}`, "echo a\rrm b", `echo ghp_${"a1B2".repeat(9)}`];
    claw.model.enqueueSteps(
      "implementer",
      undisplayable.map(createShellCall),
      createShellCall("touch started; sleep 600"),
    );
    await claw.postComment(1, "/claw fix");
    expect(listToolOutputs(claw).join("\n")).toMatch(/too long.*\n.*invisible.*\n.*credential/);

    await claw.github.actAs("maintainer").createComment(REPO, 1, `/claw approve ${claw.getProposal(1).id}`);
    const { sandboxes } = claw.services;
    await expect
      .poll(async () => {
        const sandbox = await sandboxes.connect((await sandboxes.list())[0].id);
        await sandbox.readFile("repo/started");
        await sandbox.destroy();
        return true;
      })
      .toBe(true);
    await claw.waitUntilIdle();
    await claw.runDelayedJobs();
    expect(listToolOutputs(claw).at(-1)).toContain("An approval is valid for one execution");
  });

  it("also applies to the chaos agent", async () => {
    const claw = await startClaw(createUntestedProject({}, "supervised: true\n"));
    claw.model.enqueueSteps("implementer", callTool("write", { path: "add.sh", content: "echo $(($1 + $2))\n" }));
    claw.model.enqueueSteps("chaos", createShellCall("sh add.sh 40 2"));
    await claw.postComment(1, "/claw fix --tier large");
    await claw.approveProposal(1);
    expect(claw.getProposal(1).body).toMatch(/Run a command[\s\S]*sh add.sh 40 2/);
    expect(await claw.services.sandboxes.list()).toEqual([]);
    await claw.approveProposal(1);
    expect(claw.model.listTurns("chaos").at(-1).calls[0].output).toContain("42");
    expect(claw.getProposal(1).body).toContain("**Push** tree");
  });

  it("accepts approval from a Telegram button", async () => {
    const { claw, telegram, sendText, pressButton, findApprovalCard } = await startClawWithTelegram(
      createSupervisedProject(),
    );
    const lines = Array.from({ length: 400 }, (_, index) => `echo "<line ${index}>" >/dev/null`);
    claw.model.enqueueSteps("implementer", createShellCall([...lines, FIX_SOURCE].join("\n")));
    await sendText("/fix Fix the sum");
    const displayedLines = telegram.listMessages("maintainer").flatMap(({ text }) => text.split("\n"));
    expect(displayedLines).toEqual(expect.arrayContaining([...lines, FIX_SOURCE]));
    await pressButton(findApprovalCard(), "Approve");
    expect(findApprovalCard().text).toContain("+echo $(($1 + $2))");
  });
});
