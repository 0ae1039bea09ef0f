// The fake GitHub state that the `*-workflows` fixtures were recorded against. Changing it invalidates them.
import { launchClaw, REPO } from "../../../fakes/claw.ts";

export const LIBRARY_REPO = "acme/library";

/** The pull request of each pull request workflow. Its head branch is named after the workflow. */
export const PULL_NUMBERS = { amend: 21, "address-review": 22, "fix-ci": 23, rebase: 24, review: 25, merge: 26 };

export const CRASH_TITLE = "Crash when saving a file";
const RECONNECT_TITLE = "Websocket reconnect loop after suspend";
const TOOLTIP_TITLE = "Dark theme makes tooltips unreadable";
const PDF_TITLE = "Exporting a PDF drops every embedded font";

/** Issues #1 to #15. Equal titles are duplicates: #5 and #6, #7 and #8, #9 and #10, #11 and #12. */
const OPEN_ISSUES = [
  "add subtracts",
  "Document the arguments",
  "Which shell is required?",
  "Audit the scripts",
  ...[CRASH_TITLE, RECONNECT_TITLE, TOOLTIP_TITLE, PDF_TITLE].flatMap((title) => [title, title]),
  "Backlog maintenance",
  "Support subtraction",
  "Negative numbers overflow",
].map((title, index) => ({
  number: index + 1,
  title,
  body: `Report ${index + 1}: ${title}.`,
  author: "outsider",
  createdAt: new Date(Date.UTC(2024, 0, index + 1)).toISOString(),
}));

const CLOSED_ISSUES = Array.from({ length: 5 }, (_, index) => ({
  number: 16 + index,
  title: `Chore${index} task${index}`,
  state: "closed",
  createdAt: "2020-01-01T00:00:00Z",
}));

/** Issue #27, whose `opened` event starts the `suggest` run. */
export const NEW_ISSUE = { title: PDF_TITLE, body: `Report 27: ${PDF_TITLE}.` };

export const formatShellBlock = (script: string) => `\`\`\`sh\n${script}\n\`\`\``;

export async function launchWorkflowEnvironment(repoOptions: { widgets: object; library: object }) {
  const claw = await launchClaw({
    repos: { [REPO]: repoOptions.widgets, [LIBRARY_REPO]: repoOptions.library },
    issues: [...OPEN_ISSUES, ...CLOSED_ISSUES],
    env: { CLAW_CODING_CONCURRENCY: "16" },
  });
  claw.github.getRepo(LIBRARY_REPO).seedItems([{ number: 1, title: "Release", author: "maintainer" }]);
  return claw;
}

export async function runWithoutWebhooks(claw, operation: () => Promise<void>): Promise<void> {
  await claw.waitUntilIdle();
  const { url } = claw.github.hooks;
  claw.github.hooks.url = undefined;
  await operation();
  claw.github.hooks.url = url;
}

/** Opens `PULL_NUMBERS` from existing branches, with a review thread and a failed check. */
export async function openPullRequests({ github, repo }): Promise<void> {
  for (const branch of Object.keys(PULL_NUMBERS)) {
    await github.actAs("maintainer").openPullRequest(REPO, { title: `Branch ${branch}`, branch });
  }
  const comments = [{ path: "address-review.txt", line: 1, body: formatShellBlock("echo ONE > address-review.txt") }];
  await github.actAs("admin").submitReview(REPO, PULL_NUMBERS["address-review"], { comments });
  const log = formatShellBlock("echo MIT > LICENSE");
  github.ci.reportCheck(REPO, repo.getSha("fix-ci"), { conclusion: "failure", log });
}
