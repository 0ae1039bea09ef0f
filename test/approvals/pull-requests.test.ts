import { expect, it } from "vitest";
import { gateReconcilerTask } from "../../src/approvals/reconciler.ts";
import { REPO } from "../support/claw.ts";
import { fenceShellScript, startWithPullRequest } from "../workflows/pull-request/support.ts";

it("rechecks a waiting approval only when recheckAt has passed, however often the reconciler runs", async () => {
  const { claw, head } = await startWithPullRequest();
  await claw.github.ci.reportCheck(REPO, head, { name: "test" });
  await claw.postComment(1, "/claw merge");
  await claw.approveProposal(1);
  const countReconcilerRechecks = async () => {
    const initialRequestCount = claw.github.requests.length;
    await gateReconcilerTask.run(claw.services, "", { isLast: false });
    await claw.waitUntilIdle();
    return claw.github.requests.slice(initialRequestCount).filter(({ path }) => path.endsWith("/permission")).length;
  };
  expect(await countReconcilerRechecks()).toBe(0);
  await claw.services.proposals.update(claw.getProposal(1).id, () => ({ recheckAt: Date.now() - 1 }));
  expect(await countReconcilerRechecks()).toBe(1);
});

it("names the replacement pull request when the chained close needs confirmation", async () => {
  const { claw } = await startWithPullRequest({ author: "outsider", maintainerCanModify: false });
  await claw.postComment(1, `/claw fix\n${fenceShellScript("echo two >> notes.txt")}`);
  await claw.postComment(1, "I would rather finish this myself.", "outsider");
  await claw.approveProposal(1);
  expect(claw.getProposal(1).body).toContain("(#1) as superseded by #2");
  await claw.approveProposal(1);
  expect(claw.listBotComments(1).join()).toContain("The work continues in #2.");
  expect(await claw.services.pairs.listClosedItems(claw.repo.id)).toEqual(new Map([[1, 2]]));
});
