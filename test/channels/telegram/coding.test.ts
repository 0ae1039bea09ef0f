import { expect, it } from "vitest";
import { callFinish, hangRequest } from "../../../fakes/model/steps.ts";
import { startClawWithTelegram } from "./support.ts";

const FILES = { "greeting.txt": "helo\n", ".github/claw.yml": "test: grep -q hello greeting.txt\n" };
const listTranscriptionRequests = (claw) => claw.model.requests.filter(({ path }) => path.includes("transcriptions"));

it("turns a voice note into an approved pull request", async () => {
  const { claw, telegram, sendVoiceNote, pressButton, findApprovalCard } = await startClawWithTelegram({
    files: FILES,
  });
  const [draft] = await sendVoiceNote("Fix the greeting\n```sh\necho hello > greeting.txt\n```");
  expect(draft.text).toContain("Fix the greeting");
  expect(await claw.services.runs.list()).toEqual([]);

  await pressButton(draft, "Fix");
  expect(draft.buttons).toEqual([]);
  expect(findApprovalCard().text).toMatch(
    /Push tree[\s\S]*Tests with the change[\s\S]*-helo\n\+hello[\s\S]*Used \d+ model calls/,
  );
  expect(claw.listGatedWrites()).toEqual([]);

  expect(await pressButton(findApprovalCard(), "Approve")).toBe("Approved.");
  const [pullRequest] = claw.repo.listPullRequests();
  expect(claw.repo.readFile(pullRequest.head.ref, "greeting.txt")).toBe("hello\n");
  const [, runCard, ...otherMessages] = telegram.listMessages();
  expect(otherMessages).toEqual([findApprovalCard()]);
  expect(runCard.text).toMatch(new RegExp(`done[\\s\\S]*Opened pull request #${pullRequest.number}`));
  expect(claw.logs).toEqual([]);
});

it("treats confirmed free text as a task, and replies as answers or steering", async () => {
  const { claw, telegram, sendText, pressButton, findApprovalCard } = await startClawWithTelegram({ files: FILES });
  const script = "echo hello > greeting.txt; seq 1000 > numbers.txt";
  claw.model.enqueueSteps("implementer", callFinish({ question: "In which language?" }));
  const [draft] = await sendText(`#12 Fix \`greeting.txt\`\n\`\`\`sh\n${script}\n\`\`\``);
  await pressButton(draft, "Fix");
  const [, runCard, question] = telegram.listMessages();
  expect(claw.model.listTurns("implementer")[0].task).toContain("Fix `greeting.txt`");
  expect(runCard.text).toContain("#12: Crash on start");
  expect(question.text).toContain("In which language?");

  const [file, firstCard] = await sendText("English", { replyTo: question });
  expect(claw.model.listTurns("implementer")[1].message).toContain("English");
  expect(file.document.text).toMatch(/\+hello\n[\s\S]*\+1000\n/);
  expect(firstCard.text).toContain("The diff is in the file above");

  expect(claw.listBotComments(12)).toEqual([]);
  for (const command of ["status", "pending", "explain"]) {
    expect((await claw.postComment(12, `/claw ${command}`)).join()).toMatch(/^(?!.*(?:greeting|Fix for|Push))./s);
  }

  await sendText("Explain it better", { replyTo: firstCard });
  expect(claw.model.listTurns("implementer").at(-1).text).toContain("Explain it better");
  expect(firstCard.text).toContain("sent back by maintainer");
  expect(findApprovalCard()).not.toBe(firstCard);
  expect(
    await pressButton(
      { ...firstCard, buttons: [{ text: "Old", callback_data: firstCard.callbackDataHistory[0] }] },
      "Old",
    ),
  ).toContain("sent back");

  await sendText("/reject not now", { replyTo: findApprovalCard() });
  expect(findApprovalCard().text).toContain("rejected by maintainer: not now");
  expect(telegram.listMessages().filter(({ text }) => text.includes("#12: Crash on start ·"))).toEqual([
    runCard,
    question,
  ]);
  expect(claw.listGatedWrites()).toEqual([]);
});

it("responds while a run is active, and stops and resumes it", async () => {
  const { claw, telegram, pressButton } = await startClawWithTelegram();
  const maintainer = telegram.actAs("maintainer");
  claw.model.enqueueSteps("triager", hangRequest());
  maintainer.send("/triage #12 #15");
  await expect.poll(() => claw.model.listTurns("triager")).toHaveLength(1);
  maintainer.send("/history");
  await expect.poll(() => telegram.listMessages().find(({ replyTo }) => replyTo)?.text).toContain("running");

  maintainer.send("/cancel");
  await claw.waitUntilIdle();
  const runCard = telegram.listMessages().find(({ replyTo }) => !replyTo);
  expect(runCard.text).toContain("Stopped by maintainer");
  await pressButton(runCard, "Resume");
  expect(runCard.text).toContain("is waiting for approval");
  await pressButton(runCard, "Stop");
  expect(telegram.listMessages().at(-1)).toMatchObject({ text: expect.stringContaining("has ended"), buttons: [] });
});

it("starts no run from an unconfirmed draft, and transcribes only maintainers' voice notes", async () => {
  const { claw, sendText, sendVoiceNote, pressButton } = await startClawWithTelegram({
    linked: ["triager", "admin"],
    telegram: { groups: [-5] },
  });
  expect((await sendVoiceNote("Delete the tests", { as: "triager" }))[0].text).toContain("needs write access");
  expect((await sendVoiceNote("Delete the tests", { as: "outsider" }))[0].text).toContain("only from linked accounts");
  expect(listTranscriptionRequests(claw)).toEqual([]);
  expect((await sendVoiceNote(" "))[0].text).toContain("no words");
  expect((await sendText("", { extra: { text: undefined, sticker: {} } }))[0].text).toContain("text and voice notes");

  const [forwarded] = await sendText("/triage #12 #15", { extra: { forward_origin: { type: "hidden_user" } } });
  const staleDraft = { ...forwarded };
  await pressButton(forwarded, "Cancel");
  expect(forwarded.text).toContain("Cancelled");
  expect(await pressButton(staleDraft, "Fix")).toContain("already used");
  expect((await sendText("/unlink", { extra: { via_bot: { id: 9 } } }))[0].text).toContain("until you confirm");

  const [help] = await sendText("/help", { chat: -5 });
  const [replyDraft] = await sendText("thanks!", { replyTo: help });
  expect(await pressButton(replyDraft, "Fix", "admin")).toContain("Only its sender");
  expect(await claw.services.runs.list()).toEqual([]);
});
