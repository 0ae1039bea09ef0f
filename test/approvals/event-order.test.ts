import * as fc from "fast-check";
import { expect, it } from "vitest";
import { REPO, startClaw } from "../support/claw.ts";
import { createCrashReport } from "../support/duplicates.ts";

const loginArbitrary = fc.constantFrom("maintainer", "maintainer", "triager", "outsider");
const commandArbitrary = fc.constantFrom(
  "approve",
  "approve ID",
  "approve ID",
  "approve OLD",
  "reject",
  "stop",
  "resume",
  "steer again",
  "triage ITEMS",
);

const eventArbitrary = fc.oneof(
  { weight: 6, arbitrary: fc.record({ kind: fc.constant("command"), by: loginArbitrary, command: commandArbitrary }) },
  fc.record({ kind: fc.constantFrom("quote", "edit-in", "label"), by: loginArbitrary }),
  fc.record({ kind: fc.constantFrom("edit-item", "object", "demote", "deliver", "deliver", "deliver") }),
);

const scenarioArbitrary = fc.record({
  events: fc.array(eventArbitrary, { minLength: 3, maxLength: 9 }),
  /** Sort keys for each batch of held webhooks. A key divisible by 3 duplicates its delivery. */
  sortKeys: fc.array(fc.nat(100), { minLength: 12, maxLength: 12 }),
});

it("makes no gated write without a valid approval, in any order of events", async () => {
  const claw = await startClaw();
  const { github } = claw;
  let nextNumber = 100;
  let closeCount = 0;

  await fc.assert(
    fc.asyncProperty(scenarioArbitrary, async ({ events, sortKeys }) => {
      const [thread, duplicate] = [nextNumber++, nextNumber++];
      claw.repo.seedItems([
        createCrashReport(thread, `Crash ${thread}`),
        createCrashReport(duplicate, `Crash ${thread}`),
      ]);
      claw.repo.setRole("maintainer", "write");
      const triageCommand = `triage #${thread} #${duplicate}`;
      await claw.postComment(thread, `/claw ${triageCommand}`);
      const oldId = claw.getProposal(thread).id;

      // The test's own model: the proposals that a maintainer has approved, and those that must not be applied.
      const approvedIds = new Set<string>();
      const listProposalIds = () =>
        claw.listBotComments(thread).flatMap((body) => /^\/claw approve (\w+)$/m.exec(body)?.[1] ?? []);
      const invalidIds = new Set<string>();
      let [hasWriteAccess, editCount] = [true, 0];
      let stoppedIds: string[] = [];

      const deliverWebhooks = async () => {
        const initialWriteCount = claw.listGatedWrites().length;
        github.hooks.releaseDeliveries((held) =>
          held
            .map((delivery, index) => ({ delivery, key: sortKeys[index % sortKeys.length] }))
            .sort((left, right) => left.key - right.key)
            .flatMap(({ delivery, key }) => (key % 3 === 0 ? [delivery, delivery] : [delivery])),
        );
        await claw.waitUntilIdle();
        const writes = claw.listGatedWrites().slice(initialWriteCount);
        if (writes.length > 0) {
          const { proposalId } = (await claw.services.ledger.listRecent(20)).find(({ event }) => event === "done");
          expect(writes).toMatchObject([{ action: "issue.closed", number: duplicate }]);
          expect({
            hasWriteAccess,
            isApproved: approvedIds.has(proposalId),
            isInvalid: invalidIds.has(proposalId),
          }).toEqual({
            hasWriteAccess: true,
            isApproved: true,
            isInvalid: false,
          });
          closeCount++;
        }
        if (hasWriteAccess) for (const id of stoppedIds) invalidIds.add(id);
        stoppedIds = [];
        github.hooks.holdDeliveries();
      };

      github.hooks.holdDeliveries();
      for (const { kind, by, command } of events as any[]) {
        const id = claw.getProposal(thread).id;
        if (kind === "deliver") await deliverWebhooks();
        else if (kind === "demote") {
          claw.repo.setRole("maintainer", "triage");
          hasWriteAccess = false;
        } else if (kind === "edit-item") {
          await github.actAs("outsider").editItem(REPO, duplicate, { body: `Edit ${++editCount}` });
          for (const staleId of listProposalIds()) invalidIds.add(staleId);
        } else if (kind === "object") {
          await github.actAs("outsider").createComment(REPO, duplicate, "These differ.");
          for (const unconfirmedId of listProposalIds()) invalidIds.add(unconfirmedId);
        } else if (kind === "quote") await github.actAs(by).createComment(REPO, thread, `> /claw approve ${id}`);
        else if (kind === "label") await github.actAs("triager").addLabels(REPO, thread, "claw:approve");
        else if (kind === "edit-in") {
          const comment = await github.actAs(by).createComment(REPO, thread, "Hm");
          await github.actAs(by).editComment(REPO, comment.id, `/claw approve ${id}`);
        } else {
          const text = command.replace("OLD", oldId).replace("triage ITEMS", triageCommand).replace("ID", id);
          await github.actAs(by).createComment(REPO, thread, `/claw ${text}`);
          if (by !== "maintainer") continue;
          if (command === "stop") stoppedIds.push(...listProposalIds());
          if (command === "approve") for (const postedId of listProposalIds()) approvedIds.add(postedId);
          else if (command.startsWith("approve")) approvedIds.add(text.split(" ")[1]);
        }
      }
      await deliverWebhooks();
      github.hooks.releaseDeliveries();
      expect(claw.listGatedWrites().filter(({ number }) => number === duplicate).length).toBeLessThan(2);
    }),
    { seed: 20270102, numRuns: 20, endOnFailure: true },
  );
  // Without this check, the property would hold vacuously if nothing were closed.
  expect(closeCount).toBeGreaterThan(2);
});
