// Workloads for the load benchmarks.
import { generateItems } from "../../fakes/backlog-items.ts";
import { callTool } from "../../fakes/model/steps.ts";
import { PROJECT } from "../../fakes/sample-project.ts";
import { createRange, type LoadEnvironment, waitUntil } from "./environment.ts";

const CODING_SLOTS = 4;

export const CRASH_REPORT = `<!-- Please search for your problem first. -->
### What happened

The editor dies on save, with no message. It began with the last update, and **Save as** does the same.

### Steps

1. Open a file
2. Change a line, and press \`Ctrl+S\`

\`\`\`
TypeError: Cannot read properties of undefined (reading 'path')
    at save (editor/files.js:120:14)
\`\`\`
`;

/** Seeds two issues with consecutive numbers and returns the first number. */
export function seedPair(environment: LoadEnvironment, repo: string, { areDuplicates = true } = {}): number {
  const titles = ["Crash when saving a file", areDuplicates ? "Crash when saving a file" : "Tooltips are unreadable"];
  return environment.github.getRepo(repo).seedItems(titles.map((title) => ({ title, body: CRASH_REPORT })))[0];
}

export const requestTriage = (environment: LoadEnvironment, repo: string, number: number) =>
  environment.maintainer.createComment(repo, number, `/claw triage #${number} #${number + 1}`);

export const isProposal = ({ method, body }) => method === "POST" && body?.body?.startsWith("### Proposal");

export const parseProposalId = ({ body }): string => /^\/claw approve (\w+)$/m.exec(body.body)[1];

export const matchWriteTo = (repo: string, number: number) => (request) =>
  request.method !== "GET" && `${request.path}/`.startsWith(`/repos/${repo}/issues/${number}/`);

/** Seeds `itemCount` generated items, followed by `pairCount` pairs of identical reports for a sweep to find. */
export function seedBacklog(environment: LoadEnvironment, repo: string, itemCount: number, pairCount: number) {
  const items = [...generateItems(itemCount)].map(({ title, body }) => ({ title, body }));
  // Reversing the text gives each pair words that no other item has.
  const reverseText = (text: string) => [...text].reverse().join("");
  const duplicates = items
    .slice(0, pairCount)
    .flatMap(({ title, body }) =>
      ["ann", "bob"].map((author) => ({ author, title: reverseText(title), body: reverseText(body) })),
    );
  return environment.github.getRepo(repo).seedItems([...items, ...duplicates]);
}

/** Fills every coding slot with an agent that runs the tests in an endless loop, and queues more runs behind them. */
export async function fillCodingQueue(environment: LoadEnvironment, repos: string[]) {
  const activeAgents = new Set<string>();
  environment.model.setDefaultStep("implementer", ({ calls, body }) => {
    if (calls.length > 0) activeAgents.add(body.prompt_cache_key);
    return callTool("shell", { command: `sh check.sh; echo ${calls.length}` });
  });
  for (const repo of repos) {
    await environment.maintainer.pushFiles(repo, "main", PROJECT);
    for (const number of environment.github
      .getRepo(repo)
      .seedItems(createRange(3).map((index) => ({ title: `Sum ${index} is wrong` })))) {
      await environment.maintainer.createComment(repo, number, "/claw fix --tier small");
    }
  }
  await waitUntil("every coding slot is in use", () => activeAgents.size >= CODING_SLOTS);
}
