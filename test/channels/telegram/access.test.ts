import { expect, it } from "vitest";
import { readEnv } from "../../../src/config/env.ts";
import { createTriageRequest, triageWorkflow } from "../../../src/workflows/triage/workflow.ts";
import { REPO } from "../../support/claw.ts";
import { DUPLICATE_ISSUES, startClawWithTelegram } from "./support.ts";

const TEAM_CHAT_ID = -1001;
const PUBLIC_CHAT_ID = -1002;
const extractStatement = ([message]) => /^\/claw link .*/m.exec(message.text)[0];

it.each([
  ["TELEGRAM_BOT_TOKEN", "bot123"],
  ["TELEGRAM_USERS", "octocat=123"],
  ["TELEGRAM_USERS", "-100123=octocat"],
  ["TELEGRAM_GROUPS", "123=acme/widgets"],
  ["TELEGRAM_GROUPS", "-100123"],
  ["TELEGRAM_WEBHOOK_URL", "http://claw.example.com/api/telegram/webhook"],
  ["TELEGRAM_WEBHOOK_URL", "https://claw.example.com"],
])("rejects %s=%s", (name, value) => expect(() => readEnv({ [name]: value })).toThrow(`${name} must`));

it("links only the two accounts that the statement names, and unlinks from either side", async () => {
  const { claw, telegram, sendText } = await startClawWithTelegram();
  const fromPhone = { as: "phone" };
  expect((await sendText("/status", fromPhone))[0].text).toContain("only from linked accounts");
  const statement = extractStatement(await sendText("/link @admin", fromPhone));
  expect(statement).toContain(`I let Telegram user ${telegram.actAs("phone").id} act and approve as admin`);

  // The statement has no effect if another account sends or posts it, or if any part of it is modified.
  const secret = statement.split(" ").at(-1);
  const modifiedStatement = statement.replace(/\d+/, String(telegram.actAs("other").id));
  await sendText(statement, { as: "other" });
  expect(await claw.postComment(12, statement, "triager")).toEqual([expect.stringContaining("Nothing was linked")]);
  for (const text of [`/claw link ${secret}`, modifiedStatement, statement.replace("link ", "link <!-- ")]) {
    expect(await claw.postComment(12, text, "admin")).toEqual([expect.stringContaining("Nothing was linked")]);
  }
  expect(await claw.services.links.list()).toHaveLength(1);

  expect(await claw.postComment(12, `${statement}\r\n`, "admin")).toEqual([expect.stringContaining("/claw unlink")]);
  expect(telegram.listMessages("phone").at(-1).text).toContain("You are linked to admin");
  expect((await sendText("/status", fromPhone))[0].text).toBe("Claw has no runs here.");
  const secondStatement = extractStatement(await sendText("/link admin", { as: "other" }));
  expect(await claw.postComment(12, secondStatement, "admin")).toEqual([expect.stringContaining("has a link already")]);

  await claw.postComment(12, "/claw unlink", "admin");
  expect((await sendText("/status", fromPhone))[0].text).toContain("only from linked accounts");
  expect(await claw.postComment(12, statement, "admin")).toEqual([expect.stringContaining("Nothing was linked")]);
  await claw.postComment(12, secondStatement, "admin");
  expect((await sendText("/unlink", { as: "other" }))[0].text).toContain("no longer act as admin");
  expect((await sendText("/unlink"))[0].text).toContain("The operator made this link");
  expect(await claw.services.links.list()).toHaveLength(1);
});

it("does not transfer a link to the next owner of a GitHub login", async () => {
  const { claw, telegram, sendText, pressButton, findApprovalCard } = await startClawWithTelegram({
    repos: { [REPO]: { private: true }, "acme/site": {} },
    linked: ["admin"],
  });
  const fromPhone = { as: "phone" };
  claw.repo.setRole("ada", "write");
  await claw.postComment(12, extractStatement(await sendText("/link ada", fromPhone)), "ada");
  await claw.postComment(12, "/claw triage #12 #15");
  expect(findApprovalCard("phone").text).toContain("#15");

  claw.github.releaseLogin("ada");
  for (const name of [REPO, "acme/site"]) claw.github.getRepo(name).setRole("ada", "write");
  expect(await pressButton(findApprovalCard("phone"), "Approve", "phone")).toContain("not available here");
  expect((await sendText("/fix the typo", fromPhone))[0].text).toContain("needs write access");
  await claw.postComment(16, "/claw triage #12 #16");
  expect(JSON.stringify(telegram.listMessages("phone"))).not.toContain("#16");
  expect(claw.listGatedWrites()).toEqual([]);

  // The same applies to a link from `TELEGRAM_USERS`.
  claw.github.releaseLogin("admin");
  claw.repo.setRole("admin", "write");
  expect(await pressButton(findApprovalCard("admin"), "Approve", "admin")).toContain("not available here");

  // A link stored without `accountId` is matched by login alone.
  const { id } = telegram.actAs("phone");
  await claw.services.redis.set(`telegram-link:${id}`, JSON.stringify({ userId: id, login: "ada", at: 1 }));
  expect(await pressButton(findApprovalCard("phone"), "Approve", "phone")).toBe("Approved.");
});

it("rejects every user while none is linked, and rate-limits replies to unlinked users", async () => {
  const { claw, telegram, sendText, pressButton, findApprovalCard } = await startClawWithTelegram({
    telegram: { groups: [TEAM_CHAT_ID] },
    env: { TELEGRAM_USERS: "", TELEGRAM_GROUPS: `${TEAM_CHAT_ID}=*` },
  });
  await claw.postComment(12, "/claw triage #12 #15");
  expect(await pressButton(findApprovalCard(TEAM_CHAT_ID), "Approve")).toContain("Only a linked maintainer");
  expect(await sendText("/approve", { replyTo: findApprovalCard(TEAM_CHAT_ID) })).toEqual([]);
  expect(await claw.services.proposals.listOpen()).toMatchObject([{ status: "pending" }]);

  for (let index = 0; index < 15; index++) telegram.actAs("outsider").send("hello");
  await claw.waitUntilIdle();
  expect(telegram.listMessages("outsider")).toHaveLength(10);
});

it("shows a private repository only to its readers, and only in allowlisted groups", async () => {
  const { claw, telegram, sendText, pressButton, findApprovalCard } = await startClawWithTelegram({
    repos: { [REPO]: { private: true }, "acme/site": {} },
    linked: ["outsider", "admin"],
    telegram: { groups: [TEAM_CHAT_ID, PUBLIC_CHAT_ID] },
    env: { TELEGRAM_GROUPS: `${TEAM_CHAT_ID}=Acme/Widgets,${PUBLIC_CHAT_ID}=acme/site` },
  });
  const listRepoButtons = async (options) => (await sendText("/repo", options))[0].buttons.map(({ text }) => text);
  expect(await listRepoButtons({})).toEqual(["acme/site", REPO]);
  expect(await listRepoButtons({ chat: TEAM_CHAT_ID })).toEqual(["acme/site", REPO]);
  expect(await listRepoButtons({ chat: PUBLIC_CHAT_ID })).toEqual(["acme/site"]);
  expect(await listRepoButtons({ as: "outsider" })).toEqual(["acme/site"]);
  const [unavailableReply] = await sendText(`/repo ${REPO}`, { as: "outsider" });
  expect(unavailableReply.text).toBe((await sendText("/repo acme/nothing", { as: "outsider" }))[0].text);

  expect((await sendText("/status"))[0].text).toContain("First choose a repository");
  for (const name of ["widgets", "git@github.com:acme/widgets.git", "https://github.com/Acme/widgets/issues/12?x=1"]) {
    expect((await sendText(`/repo ${name}`))[0].text).toContain(`working on ${REPO}`);
  }
  await claw.postComment(12, "/claw triage #12 #15");
  const { id } = claw.getProposal(12);
  expect((await sendText(`/explain ${id}`, { chat: PUBLIC_CHAT_ID }))[0].text).toBe(unavailableReply.text);
  expect((await sendText(`/explain ${id}`, { as: "outsider" }))[0].text).toBe(unavailableReply.text);
  telegram.actAs("outsider").press(`show:${id}`);
  expect(await pressButton(findApprovalCard(TEAM_CHAT_ID), "Approve", "unlinked")).toContain(
    "Only a linked maintainer",
  );

  claw.repo.setRole("admin", null);
  await pressButton(findApprovalCard(TEAM_CHAT_ID), "Approve");
  expect(findApprovalCard(TEAM_CHAT_ID).text).toContain("1 of 1 action done");
  expect(findApprovalCard("admin").edits).toBe(0);
  expect(JSON.stringify([telegram.listMessages(PUBLIC_CHAT_ID), telegram.listMessages("outsider")])).not.toMatch(
    /widgets|Crash/,
  );
});

it("sends private notices only to maintainers and trusted groups, and ignores group messages for others", async () => {
  const { claw, telegram, sendText } = await startClawWithTelegram({
    issues: [...DUPLICATE_ISSUES, { number: 20, title: "Security: remote code execution" }],
    linked: ["triager"],
    telegram: { groups: [TEAM_CHAT_ID, PUBLIC_CHAT_ID] },
    env: { TELEGRAM_GROUPS: `${TEAM_CHAT_ID}=${REPO}` },
  });
  for (const text of ["lunch?", "/weather", "/status@other_bot", "@someone fix it"]) {
    expect(await sendText(text, { chat: PUBLIC_CHAT_ID })).toEqual([]);
  }
  expect(await sendText("/status@Acme_Claw_Bot", { chat: PUBLIC_CHAT_ID })).toHaveLength(1);
  await sendText("/mute");
  await sendText("@acme_claw_bot /triage #12 #15 #20", { chat: PUBLIC_CHAT_ID, as: "triager" });
  const hasPrivateNotice = (chat) =>
    telegram.listMessages(chat).some(({ text }) => text.includes("Not posted on GitHub"));
  expect(["maintainer", TEAM_CHAT_ID, "triager", PUBLIC_CHAT_ID].map(hasPrivateNotice)).toEqual([
    true,
    true,
    false,
    false,
  ]);
  expect(JSON.stringify(telegram.listMessages(PUBLIC_CHAT_ID))).not.toContain("#20");
  expect(claw.listBotComments(20)).toEqual([]);
});

it("reports a run without a thread to the maintainers", async () => {
  const { claw, telegram, pressButton, findApprovalCard, listClosedNumbers } = await startClawWithTelegram();
  await claw.services.runs.start(await claw.services.github.getClientByName(REPO), triageWorkflow, {
    ...createTriageRequest({ numbers: [12, 15], mode: "execute" }),
    source: "shell",
    origin: { actor: claw.github.app.login, channel: "cli", at: Date.now() },
  });
  await claw.waitUntilIdle();
  await pressButton(findApprovalCard(), "Approve");
  expect(listClosedNumbers()).toEqual([15]);
  expect(telegram.listMessages().map(({ text }) => text)).toEqual([
    expect.stringContaining("Triage · done"),
    findApprovalCard().text,
  ]);
});
