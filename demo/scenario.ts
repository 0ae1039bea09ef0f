import { setTimeout as sleep } from "node:timers/promises";
import { styleText } from "node:util";
import { printText } from "../src/cli/output.ts";
import { OperatorError } from "../src/lib/user-error.ts";
import { REPO } from "./environment.ts";
import { SAMPLE_HISTORY, STALE_ISSUE } from "./sample.ts";

const RESPONSE_TIMEOUT_MS = 30 * 60_000;
const MAX_PRINTED_LINES = 60;
const MAX_DUPLICATES = 10;

const printNarration = (text: string) => console.log(`\n${process.stdout.isTTY ? styleText("bold", text) : text}`);

function printComment(author: string, number: number, body: string) {
  const lines = body
    .replace(/<!--.*?-->|<\/?(sub|details|summary)[^>]*>/g, "")
    .trim()
    .split("\n");
  const printedLines =
    lines.length > MAX_PRINTED_LINES ? [...lines.slice(0, MAX_PRINTED_LINES - 10), "…", ...lines.slice(-9)] : lines;
  printText(`\n  ${author}, on #${number}:\n${printedLines.map((line) => `  │ ${line}`.trimEnd()).join("\n")}`);
}

async function waitUntil(getValue) {
  for (const deadline = Date.now() + RESPONSE_TIMEOUT_MS; Date.now() < deadline; await sleep(50)) {
    const value = getValue();
    if (value) return value;
  }
  throw new OperatorError(`Claw did not respond within ${RESPONSE_TIMEOUT_MS / 60_000} minutes.`);
}

/** Posts `command` on item `number`, approves each resulting proposal, and returns whether the run succeeded. */
async function runCommand({ github }, number: number, command: string, approveProposal?): Promise<boolean> {
  const postComment = (body: string) => {
    printComment("maintainer", number, body);
    return github.actAs("maintainer").createComment(REPO, number, body);
  };
  const { id: commandId } = await postComment(command);
  const listReplies = () =>
    github
      .getRepo(REPO)
      .listComments(number)
      .filter(({ id, user }) => id > commandId && user.login === github.app.login);
  // The first reply is the run's status comment, which Claw edits in place.
  for (let index = 1; ; index++) {
    const hasEnded = () => /· (done|failed|stopped) ·/.test(listReplies()[0]?.body);
    await waitUntil(() => listReplies()[index] || hasEnded());
    const reply = listReplies()[index]?.body;
    printComment("claw[bot]", number, reply ?? listReplies()[0].body);
    if (!reply) return listReplies()[0].body.includes("· done ·");
    const id = /^\/claw approve (\w+)$/m.exec(reply)?.[1];
    if (id) await (approveProposal ? approveProposal(id) : postComment(`/claw approve ${id}`));
    else if (reply.includes("/claw steer")) return false;
  }
}

/** Returns the numbers of open issues with equal titles, which the fake model calls duplicates. Creates one if needed. */
async function findDuplicates({ github, issues }): Promise<number[]> {
  const openIssues = issues.filter(({ state, pull }) => state !== "closed" && !pull);
  const duplicates = Map.groupBy(openIssues, ({ title }) => title)
    .values()
    .find((group) => group.length > 1);
  if (duplicates) return duplicates.slice(0, MAX_DUPLICATES).map(({ number }) => number);
  const original = openIssues.at(-1);
  if (!original) throw new OperatorError("The backlog has no open issue to triage.");
  printNarration(`No two open issues have the same title, so an outsider now reports #${original.number} again.`);
  const { number } = await github.actAs("outsider").openIssue(REPO, { title: original.title, body: original.body });
  return [original.number, number];
}

async function pressApproveButton({ telegram }, id: string) {
  const listButtons = () => telegram.requests.flatMap(({ body }) => body?.reply_markup?.inline_keyboard?.flat() ?? []);
  const button = await waitUntil(() =>
    listButtons().find(({ text, callback_data }) => /Approve/.test(text) && callback_data?.includes(id)),
  );
  printNarration("The same proposal is a card in Telegram. The maintainer presses Approve there.");
  const callbackQuery = JSON.stringify({ user: "maintainer", data: button.callback_data });
  await fetch(`${telegram.url}/_press`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: callbackQuery,
  });
}

async function verifyStaleIssue(demo): Promise<boolean> {
  printNarration(
    `3. A report against 1.0.0, which is ${SAMPLE_HISTORY.length - 1} commits old. Claw runs it, and bisects without the model.`,
  );
  const maintainer = demo.github.actAs("maintainer");
  for (const { message, files, tag } of SAMPLE_HISTORY) {
    const sha = await maintainer.pushFiles(REPO, "main", files, { message });
    if (tag) await maintainer.requestRest("POST", `/repos/${REPO}/git/refs`, { ref: `refs/tags/${tag}`, sha });
  }
  const { number } = await demo.github.actAs("outsider").openIssue(REPO, STALE_ISSUE);
  printComment("outsider", number, STALE_ISSUE.body);
  return runCommand(demo, number, "/claw verify");
}

/** The last part pushes a history of its own, so it runs only if `isSampleRepo`. */
export async function runDemoScenario(demo, task: string, isSampleRepo: boolean): Promise<boolean> {
  const repo = demo.github.getRepo(REPO);
  printNarration("1. Triage. Nothing closes until the maintainer approves.");
  const [first, ...others] = await findDuplicates(demo);
  const isTriaged = await runCommand(demo, first, "/claw triage");
  for (const number of others.filter((other) => repo.getIssue(other).state === "closed")) {
    printComment("claw[bot]", number, repo.listComments(number).at(-1).body);
  }

  printNarration("2. A fix, written and tested in a sandbox. Nothing is pushed until the maintainer approves.");
  const existingNumbers = repo.listPullRequests().map(({ number }) => number);
  const isFixed = await runCommand(demo, first, `/claw fix ${task}`.trim(), (id) => pressApproveButton(demo, id));
  for (const { number, head } of repo.listPullRequests().filter((pull) => !existingNumbers.includes(pull.number))) {
    printNarration(
      `Pull request #${number} is open, from ${head.ref}. It has the approved tree, ${repo.getTreeSha(head.ref)}.`,
    );
  }
  const isVerified = !isSampleRepo || (await verifyStaleIssue(demo));
  return isTriaged && isFixed && isVerified;
}
