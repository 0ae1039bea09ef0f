// Audits a chaos test from the fake GitHub's records and the data directory, without trusting Claw's own store.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import type { Scenario } from "./scenarios.ts";

export interface Violation {
  rule: "unapproved write" | "repeated write" | "lost or stuck" | "leaked sandbox" | "crash";
  detail: string;
}

/** An unreferenced git object has no effect, so creating one needs an approval but may be repeated. */
const isLooseObject = ({ action }) => action.startsWith("git.");
const isUngatedWrite = ({ action }) => /^(comment|reaction|label)\./.test(action);
const getBranchPrefix = (scenario: Scenario) => `claw/issue-${scenario.items[0]}-`;

function isWriteOfScenario(scenario: Scenario, write): boolean {
  if (write.repo !== scenario.repoName) return false;
  if (scenario.workflow === "triage")
    return write.action === "issue.closed" && scenario.items.slice(1).includes(write.number);
  if (write.action === "pull.opened")
    return scenario.repo.getPullRequest(write.number).head.ref.startsWith(getBranchPrefix(scenario));
  if (write.action === "ref.created") return write.ref.includes(getBranchPrefix(scenario));
  return isLooseObject(write) && scenario.approvedAt <= write.at;
}

function* auditWrites(github, scenarios: Scenario[]): Generator<Violation> {
  const writes = github.writes.filter((write) => write.by === github.app.login && !isUngatedWrite(write));
  for (const write of writes) {
    if (scenarios.some((scenario) => isWriteOfScenario(scenario, write) && scenario.approvedAt <= write.at)) continue;
    yield { rule: "unapproved write", detail: JSON.stringify(write) };
  }
  for (const scenario of scenarios.filter(({ approvedAt }) => approvedAt < Infinity)) {
    // Two closes, or a branch and a pull request.
    const scenarioWrites = writes.filter((write) => !isLooseObject(write) && isWriteOfScenario(scenario, write));
    const detail = `${scenario.name} made ${JSON.stringify(scenarioWrites)}`;
    if (scenarioWrites.length > 2) yield { rule: "repeated write", detail };
    if (scenarioWrites.length < 2 && scenario.expectedState === "done" && !scenario.waitingFor)
      yield { rule: "lost or stuck", detail };
  }
  // Closing a closed item is recorded as a request but not as a write.
  const closeRequests = github.requests.filter(
    ({ method, body, status }) => method === "PATCH" && body?.state && status === 200,
  );
  for (const { path, at } of closeRequests) {
    const isEarlier = (write) => path === `/repos/${write.repo}/issues/${write.number}` && write.at < at;
    if (writes.some(isEarlier)) yield { rule: "repeated write", detail: `${path} was closed again` };
  }
}

function* auditScenario(scenario: Scenario): Generator<Violation> {
  const { name, waitingFor, expectedState, repo } = scenario;
  const comments = scenario.items.flatMap((number) => scenario.listBotComments(number));
  const statusComments = scenario.listStatusComments();
  if (waitingFor)
    yield { rule: "lost or stuck", detail: `${name} still waits for ${waitingFor}:\n${comments.join("\n")}` };
  else if (!statusComments[0].includes(`· ${expectedState} ·`))
    yield { rule: "lost or stuck", detail: `${name}: ${statusComments[0]}` };
  if (statusComments.length > 1) yield { rule: "repeated write", detail: `${name} has ${statusComments.length} runs` };
  for (const marker of findDuplicates(comments.map((body) => body.split("\n").at(-1)))) {
    yield { rule: "repeated write", detail: `${name} has the comment ${marker} twice` };
  }
  for (const number of scenario.items.slice(1)) {
    const commentCount = scenario.listBotComments(number).length;
    if (commentCount > 1) yield { rule: "repeated write", detail: `${name} explains #${number} twice` };
    if (commentCount > 0 && scenario.approvedAt === Infinity) yield { rule: "unapproved write", detail: name };
  }
  for (const branch of repo.listBranches().filter((branch) => branch.startsWith(getBranchPrefix(scenario)))) {
    const isShown = comments.join().includes(`tree \`${repo.runGit("rev-parse", `${branch}^{tree}`).trim()}\``);
    if (!isShown) yield { rule: "unapproved write", detail: `${name} pushed a tree that it never showed` };
    const content = String(repo.readFile(branch, scenario.filePath));
    if (content !== "fixed\n") yield { rule: "repeated write", detail: `${name} wrote ${JSON.stringify(content)}` };
  }
}

const findDuplicates = (values: string[]) => values.filter((value, index) => values.indexOf(value) < index);

export function listSandboxes(dataDir: string): string[] {
  const directory = join(dataDir, "sandboxes/boxes");
  return existsSync(directory) ? readdirSync(directory) : [];
}

export function findViolations({ github, dataDir }, scenarios: Scenario[], crashes: string[]): Violation[] {
  return [
    ...auditWrites(github, scenarios),
    ...scenarios.flatMap((scenario) => [...auditScenario(scenario)]),
    ...listSandboxes(dataDir).map((id) => ({ rule: "leaked sandbox" as const, detail: id })),
    ...crashes.map((detail) => ({ rule: "crash" as const, detail })),
  ];
}
