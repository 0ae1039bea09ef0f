import { expect, it } from "vitest";
import { startClawWithTelegram } from "./support.ts";

const GROUP = -5;
const SUPERGROUP = -1005;

it("starts nothing from a plain message, and joins the parts of a paste", async () => {
  const { claw, telegram, sendText, pressButton } = await startClawWithTelegram();
  const [draft] = await sendText("thanks");
  expect(draft.buttons.map(({ text }) => text)).toEqual(["🔧 Fix", "💬 Ask", "Cancel"]);
  expect(await claw.services.runs.list()).toEqual([]);

  const parts = ["a".repeat(3000), "b".repeat(4096), "/usr/bin/c"];
  for (const firstPart of [parts[0], `/ask ${parts[0]}`]) {
    for (const part of [firstPart, ...parts.slice(1)]) telegram.actAs("maintainer").send(part);
    await claw.waitUntilIdle();
    await pressButton(telegram.listMessages().at(-1), firstPart.startsWith("/") ? "Send" : "Ask");
  }
  const expectedRun = { workflow: "ask", input: { text: `${parts[0]}\n${parts[1]}${parts[2]}` } };
  expect(await claw.services.runs.list()).toMatchObject([expectedRun, expectedRun]);
});

it("keeps private runs out of public replies, asks which to stop, and follows supergroups and topics", async () => {
  const { claw, telegram, sendText, pressButton, findApprovalCard } = await startClawWithTelegram({
    linked: ["outsider"],
    telegram: { groups: [GROUP, -6] },
    env: { TELEGRAM_GROUPS: `${GROUP}=*` },
  });
  telegram.migrateGroup(GROUP, SUPERGROUP);
  await sendText("/triage #12 #15");
  const [{ id, runId }] = await claw.services.proposals.listOpen();
  expect(findApprovalCard(SUPERGROUP).text).toContain(id);
  expect((await sendText("/pending", { chat: SUPERGROUP }))[0].text).toContain(id);

  for (const command of ["pending", `explain ${id}`, `explain ${runId}`, `status ${runId}`]) {
    const replies = [
      ...(await claw.postComment(16, `/claw ${command}`)),
      ...(await sendText(`/${command}`, { as: "outsider" })).map(({ text }) => text),
      ...(await sendText(`/${command}`, { chat: -6 })).map(({ text }) => text),
    ];
    expect(replies).toEqual(Array(3).fill(expect.not.stringMatching(`${id}|${runId}|#15`)));
  }
  telegram.actAs("outsider").press(`show:${id}`);
  await claw.waitUntilIdle();
  expect(findApprovalCard("outsider")).toBeUndefined();

  const { topics } = telegram.state.openChat(SUPERGROUP);
  topics.set(7, "open");
  const topicMessages = await sendText("/triage #12 #16", { chat: SUPERGROUP, forumTopicId: 7 });
  expect(topicMessages.map(({ forumTopicId }) => forumTopicId)).toEqual([7, 7]);
  topics.set(7, "closed");
  expect(await sendText("/help", { chat: SUPERGROUP, forumTopicId: 7 })).toMatchObject([{ forumTopicId: undefined }]);

  const [picker] = await sendText("/stop");
  expect(picker.buttons).toHaveLength(2);
  await pressButton(picker, runId);
  expect((await claw.services.runs.list()).map(({ state }) => state)).toEqual(["waiting", "stopped"]);
});
