import { expect, it } from "vitest";
import { callFinish } from "../../fakes/model/steps.ts";
import { startClaw } from "../support/claw.ts";
import { createUntestedProject, FIX, fenceShellScript } from "./support.ts";

/** CI installs the runner with a command that Claw cannot recognize. */
const FILES = {
  "go.sum": "1",
  "scripts/test.sh": "sh ~/runner.sh",
  ".github/workflows/ci.yml": `on: push
jobs: {test: {runs-on: ubuntu-latest, steps: [run: cp check.sh ~/runner.sh, run: sh scripts/test.sh]}}`,
};

it("confirms an agent's repair in a new sandbox, offers it as settings, and reuses it", async () => {
  const claw = await startClaw(createUntestedProject(FILES));
  const setup = "cp check.sh ~/runner.sh";
  claw.model.enqueueSteps(
    "environment-repairer",
    callFinish({ setup: null, test: "true", summary: "Skipped the tests." }),
    callFinish({ setup, test: null, summary: "The runner was missing." }),
  );
  const command = `/claw fix private-detail\n${fenceShellScript(FIX)}`;
  const comments = await claw.postComment(1, command);

  expect(comments.join()).toMatch(/The runner was missing.*```yaml\nsetup: cp check.sh ~\/runner.sh\n/s);
  expect(claw.getProposal(1).body).toContain("Fails before and passes after");
  const turns = claw.model.listTurns("environment-repairer");
  expect(turns.at(-1).calls[0].output).toContain("No test passed in a new sandbox");
  expect(JSON.stringify(turns)).not.toContain("private-detail");

  await claw.postComment(1, `/claw reject ${claw.getProposal(1).id}`);
  await claw.postComment(1, "/claw fix");
  expect(claw.model.listTurns("environment-repairer")).toHaveLength(turns.length);
  expect(claw.model.listTurns("implementer").at(-1).messages[0]).toContain(`setup command: ${setup}`);
});
