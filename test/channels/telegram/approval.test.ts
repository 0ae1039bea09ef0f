import { expect, it } from "vitest";
import { REPO, startClaw } from "../../support/claw.ts";
import { DUPLICATE_ISSUES, getCallbackData, startClawWithTelegram } from "./support.ts";

it("sends a card for a proposal made on GitHub, and accepts only a linked maintainer's approval", async () => {
  const claw = await startClaw({ issues: DUPLICATE_ISSUES, telegram: true });
  const { url } = claw.telegram;
  await claw.postComment(12, "/claw triage #12 #15");
  const requests: any = await (await fetch(`${url}/_requests`)).json();
  const buttons = requests.flatMap(({ body }) => body?.reply_markup?.inline_keyboard.flat() ?? []);
  expect(buttons.map(({ text }) => text)).toEqual(["✅ Approve", "❌ Reject"]);
  async function pressApprove(user: string) {
    await fetch(`${url}/_press`, { method: "POST", body: JSON.stringify({ user, data: buttons[0].callback_data }) });
    await claw.waitUntilIdle();
  }

  await pressApprove("outsider");
  await pressApprove("triager");
  expect(await claw.services.proposals.listOpen()).toMatchObject([{ status: "pending" }]);
  await pressApprove("maintainer");
  await pressApprove("maintainer");
  expect(claw.listGatedWrites()).toMatchObject([{ action: "issue.closed", number: 15 }]);
  expect(claw.listBotComments(12).join()).toContain("approved by `maintainer` in Telegram");
  expect([...claw.telegram.state.queries.values()].map(({ answer }) => answer.alert)).toEqual([
    true,
    true,
    false,
    true,
  ]);
  expect(claw.logs).toEqual([]);
});

it("updates every card after a decision on GitHub, and checks access on each callback query", async () => {
  const { claw, telegram, pressButton, findApprovalCard } = await startClawWithTelegram({
    linked: ["admin", "triager"],
  });
  await claw.postComment(12, "/claw triage #12 #15");
  expect(telegram.listMessages("triager")).toEqual([]);
  expect(await pressButton(findApprovalCard(), "Approve", "triager")).toContain("needs write access");
  claw.repo.setRole("admin", null);
  expect(await pressButton(findApprovalCard("admin"), "Approve", "admin")).toContain("needs write access");

  await claw.approveProposal(12);
  for (const login of ["maintainer", "admin"]) {
    expect(telegram.listMessages(login)).toMatchObject([
      { text: expect.stringContaining("1 of 1 action done"), buttons: [] },
    ]);
  }
});

it("excludes items individually, and approves only the selection that the card displayed", async () => {
  const issues = [...DUPLICATE_ISSUES, { ...DUPLICATE_ISSUES[0], number: 17 }];
  const { claw, sendText, pressButton, findApprovalCard, listClosedNumbers } = await startClawWithTelegram({
    issues,
    linked: ["triager"],
  });
  await sendText("/triage #12 #15 #16 #17");
  const staleCard = { ...findApprovalCard() };
  expect(await pressButton(findApprovalCard(), "#15", "triager")).toContain("needs write access");
  await pressButton(findApprovalCard(), "#15");
  await pressButton(findApprovalCard(), "#16");
  await pressButton(findApprovalCard(), "#15");
  expect(findApprovalCard().buttons.map(({ text }) => text)).toEqual([
    "☑ #15",
    "☐ #16",
    "☑ #17",
    "✅ Approve the rest",
    "❌ Reject",
  ]);
  expect(await pressButton(staleCard, "Approve")).toContain("Nothing was approved");

  await pressButton(findApprovalCard(), "Approve");
  expect(listClosedNumbers()).toEqual([15, 17]);
  expect(findApprovalCard().text).toMatch(/excluded.*#16/);
  expect((await sendText("/undo #17", { replyTo: findApprovalCard() }))[0].text).toContain("Nothing was undone");
  await sendText("/undo", { replyTo: findApprovalCard() });
  expect(claw.repo.getIssue(15).state).toBe("open");
});

it("applies the card's exclusions to a typed approval, and rejects an ambiguous one", async () => {
  const issues = [
    ...DUPLICATE_ISSUES,
    ...[20, 21, 22].map((number) => ({ number, title: "Slow", body: "It crawls." })),
  ];
  const { claw, sendText, pressButton, findApprovalCard, listClosedNumbers } = await startClawWithTelegram({ issues });
  await claw.postComment(12, "/claw triage #12 #15 #16");
  expect((await sendText("/approve"))[0].text).toContain("add the proposal's id");
  expect((await sendText("/approve #16", { replyTo: findApprovalCard() }))[0].text).toContain("Nothing was approved");
  await pressButton(findApprovalCard(), "#15");
  await sendText("/claw approve.", { replyTo: findApprovalCard() });
  expect(listClosedNumbers()).toEqual([16]);

  await claw.postComment(20, "/claw triage #20 #21 #22");
  await pressButton(findApprovalCard(), "#21");
  await sendText(`/claw approve:\n${claw.getProposal(20).id}\nThanks a lot`);
  expect(listClosedNumbers()).toEqual([16, 22]);
});

it("reports a permanent GitHub error immediately, without blocking the chat", async () => {
  const { claw, sendText, pressButton, findApprovalCard, listClosedNumbers } = await startClawWithTelegram();
  await sendText("/triage #12 #15");
  const message = "This installation has been suspended";
  claw.github.injectFault({
    path: "/repos/",
    times: Number.POSITIVE_INFINITY,
    answer: { status: 403, body: { message } },
  });
  expect(await pressButton(findApprovalCard(), "Approve")).toContain(message);
  expect((await sendText("/status"))[0].text).toContain(message);
  expect((await sendText("/help"))[0].text).toContain("Send a task");
  expect(listClosedNumbers()).toEqual([]);
});

it("mutes cards, and shows a pending card on request", async () => {
  const { claw, sendText, pressButton, findApprovalCard, listClosedNumbers } = await startClawWithTelegram();
  await sendText("/mute");
  await claw.postComment(12, "/claw triage #12 #15");
  expect(findApprovalCard()).toBeUndefined();
  await pressButton((await sendText("/pending"))[0], "Show");
  const requestedCard = findApprovalCard();
  expect(await pressButton(requestedCard, "Reject")).toBe("Rejected.");

  await sendText("/unmute widgets");
  await claw.postComment(12, "/claw triage #12 #16");
  expect(findApprovalCard()).not.toBe(requestedCard);
  await sendText(`/approve ${claw.getProposal(12).id}`);
  expect(listClosedNumbers()).toEqual([16]);
});

it("sends one status card and one report for a sweep, and a silent card per page", async () => {
  const titles = ["Crash on start", "Typo in the manual"].flatMap((title) => [title, title]);
  const issues = titles.map((title, index) => ({ number: index + 1, title, body: `${title}, every time.` }));
  const { claw, telegram, sendText, pressButton, listClosedNumbers } = await startClawWithTelegram({ issues });
  const messages = await sendText("/sweep");
  const cards = messages.filter(({ text }) => text.startsWith("Proposal"));
  expect([messages.length, cards.length]).toEqual([3, 1]);
  expect(telegram.requests.filter(({ body }) => body?.disable_notification === false)).toHaveLength(1);
  for (const card of cards) await pressButton(card, "Approve");
  expect(listClosedNumbers().sort()).toEqual([2, 4]);
  expect(claw.logs).toEqual([]);
});

it("is not blocked by expired or invalid callback queries, or by duplicate updates", async () => {
  const { claw, telegram, findApprovalCard, listClosedNumbers } = await startClawWithTelegram();
  await claw.postComment(12, "/claw triage #12 #15");
  const maintainer = telegram.actAs("maintainer");
  const invalidQueries = ["approve:p222222222", "constructor:x", "repo:x", "stop:x", "start:1", "🙂"].map((data) =>
    maintainer.press(data),
  );
  const expiredQuery = maintainer.press(getCallbackData(findApprovalCard(), "Approve"));
  expiredQuery.at = 0;
  const statusUpdate = maintainer.send("/status");
  telegram.updates.pending.push(statusUpdate);
  await claw.waitUntilIdle();
  expect(invalidQueries.map(({ answer }) => answer.alert)).not.toContain(false);
  expect(expiredQuery.answer).toBeUndefined();
  expect(listClosedNumbers()).toEqual([15]);
  expect(telegram.listMessages().filter(({ replyTo }) => replyTo)).toHaveLength(1);
});

it("escapes markup in titles, and supports a repository name of maximum length", async () => {
  const name = `acme/${"w".repeat(100)}`;
  const { claw, sendText, pressButton, findApprovalCard } = await startClawWithTelegram({
    repos: { [REPO]: {}, [name]: {} },
  });
  const title = "a_b [c <T> & *";
  claw.github.getRepo(name).seedItems([1, 2].map((number) => ({ number, title, body: "&".repeat(8000) })));
  await pressButton((await sendText("/repo"))[0], name);
  await sendText("/triage #1 #2");
  expect(findApprovalCard().text).toContain(`“${title}”`);
  await pressButton(findApprovalCard(), "Approve");
  expect(claw.github.getRepo(name).getIssue(2).state).toBe("closed");
  expect(claw.logs).toEqual([]);
});
