import { expect, test } from "vitest";
import { REPO } from "../../support/claw.ts";
import { CRASH_TITLE, createCrashReports, createIssue, startTriage } from "./support.ts";

test("closes duplicates only after approval, each with an explanatory comment", async () => {
  const claw = await startTriage([...createCrashReports(12, 15), createIssue(16, { title: "Add a dark theme" })]);
  await claw.postComment(15, "/claw triage #12, #15 and #16");
  const { body } = claw.getProposal(15);
  expect(body).toContain(`**Close** “${CRASH_TITLE}” (#15) as a duplicate of #12`);
  expect(body).toContain("#16 “Add a dark theme”: **independent**");
  expect(claw.listGatedWrites()).toEqual([]);

  await claw.approveProposal(15);
  expect(claw.listClosedNumbers()).toEqual([15]);
  expect(claw.repo.getIssue(15).state_reason).toBe("duplicate");
  expect(claw.repo.getCanonicalNumber(15)).toBe(12);
  expect(claw.listBotComments(15).at(-1)).toMatch(/^Thank you.*#12 is about the same thing.*`\/claw distinct`/s);
  expect((await claw.postComment(15, "/claw explain", "outsider"))[0]).toContain("The titles are equal.");
  expect(claw.logs).toEqual([]);
});

test("finds a newly opened duplicate from the command without arguments and from the label", async () => {
  const claw = await startTriage([createIssue(1, { title: "Add a dark theme" })]);
  const openIssue = async (title: string) => (await claw.github.actAs("outsider").openIssue(REPO, { title })).number;
  const [first, second] = [await openIssue(CRASH_TITLE), await openIssue(CRASH_TITLE)];
  await claw.postComment(first, "/claw triage");
  expect(claw.getProposal(first).body).toContain(`(#${second}) as a duplicate of #${first}`);

  const [older, newer] = [await openIssue("Bug"), await openIssue("Bug")];
  await claw.github.actAs("triager").addLabels(REPO, newer, "claw:triage");
  await claw.waitUntilIdle();
  expect(claw.getProposal(newer).body).toContain(`(#${newer}) as a duplicate of #${older}`);
});
