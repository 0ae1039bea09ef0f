import { z } from "zod";
import { Conversation } from "../../agent/conversation.ts";
import type { ModelClient } from "../../agent/model-client.ts";
import { wrapUntrustedText } from "../../agent/prompts.ts";
import { formatTargetIsPublic } from "../../approvals/actions/messages.ts";
import type { Action } from "../../approvals/actions/schemas.ts";
import { type ProposeDependencies, proposeActions } from "../../approvals/propose.ts";
import { sanitizeTitle } from "../../coding/evidence.ts";
import { STEERED_PROMPT } from "../../coding/steering.ts";
import type { Run } from "../../engine/run.ts";
import type { Workflow } from "../../engine/workflow.ts";
import type { RepoClient } from "../../github/client.ts";
import { isPrivateRepo } from "../../github/contents.ts";
import type { GitHub } from "../../github/github.ts";
import { readPullRequestDiff } from "../../github/pull-requests.ts";
import type { SafeMarkdown } from "../../lib/safe-markdown.ts";
import { redactSecrets } from "../../lib/secrets.ts";
import { catchUserError, UserError } from "../../lib/user-error.ts";
import { sanitizeModelMarkdown } from "../../markdown/sanitize.ts";
import { truncateMiddle } from "../../markdown/truncate.ts";
import { extractVisibleText } from "../../markdown/visible-text.ts";
import * as messages from "./messages.ts";

const MAX_LENGTH = { description: 10_000, patch: 60_000, issueBody: 4_000 };

interface FollowUpDependencies extends ProposeDependencies {
  github: GitHub;
  models: ModelClient;
}

const followUpInputSchema = z.object({ number: z.number() });
const dependentSchema = z.object({ repoId: z.number(), repoName: z.string() });
type Dependent = z.infer<typeof dependentSchema>;

const createAnswerSchema = (dependents: Dependent[]) =>
  z.object({
    issues: z
      .array(
        z.object({
          repository: z.enum(dependents.map(({ repoName }) => repoName)),
          title: z.string(),
          body: z.string(),
        }),
      )
      .describe("At most one for each repository. Empty if none of them has anything to do."),
  });

/** After a merge, proposes issues in the repositories of `settings.dependents`, in that order. */
export const followUpWorkflow: Workflow<z.infer<typeof followUpInputSchema>, FollowUpDependencies> = {
  name: "follow-up",
  queue: "triage",
  input: followUpInputSchema,
  async run(run, { number }, services) {
    const dependents = await run.step("targets", z.array(dependentSchema), () =>
      resolveDependents(services.github, run),
    );
    if (dependents.length === 0) return messages.NO_REACHABLE_DEPENDENTS;
    const role = { name: "follow-up", output: createAnswerSchema(dependents) };
    const conversation = new Conversation(services.models, run.createAgentHost(role.name), role);
    let message = await run.step("brief", z.string(), () => buildFollowUpPrompt(run.client, number, dependents));

    for (let round = 1; ; round++) {
      const { issues } = await conversation.ask(`round-${round}`, message);
      const actions = dependents.flatMap((dependent) => {
        const issue = issues.find(({ repository }) => repository === dependent.repoName);
        return issue ? [createOpenIssueAction(dependent, issue, `${run.record.repoName}#${number}`)] : [];
      });
      if (actions.length === 0) return messages.NO_FOLLOW_UP_NEEDED;
      const { outcome, summary } = await proposeActions(services, run, `round-${round}`, {
        title: `Follow up on #${number} in dependent repositories`,
        actions,
        evidence: messages.formatFollowUpEvidence(actions),
      });
      if (outcome !== "revised") return summary;
      message = STEERED_PROMPT;
    }
  },
};

function createOpenIssueAction(
  dependent: Dependent,
  { title, body }: { title: string; body: string },
  pullRequestRef: string,
) {
  return {
    kind: "open_issue",
    ...dependent,
    title: sanitizeTitle(title, `Follow up on ${pullRequestRef}`),
    body: messages.formatFollowUpBody(sanitizeModelMarkdown(body, MAX_LENGTH.issueBody), pullRequestRef),
  } satisfies Action;
}

/** Skips public dependents of a private repository, because an issue there would disclose the merge. */
async function resolveDependents(github: GitHub, run: Run): Promise<Dependent[]> {
  const isPrivate = await isPrivateRepo(run.client);
  const dependents: Dependent[] = [];
  const skipReasons: SafeMarkdown[] = [];
  for (const name of new Set(run.settings.dependents)) {
    const error = await catchUserError(async () => {
      const client = await github.getClientByName(name);
      if (isPrivate && !(await isPrivateRepo(client))) throw new UserError(formatTargetIsPublic(name));
      dependents.push({ repoId: client.repo.id, repoName: client.repo.fullName });
    });
    if (error) skipReasons.push(error.message);
  }
  if (skipReasons.length > 0) await run.postNotice("left-out", messages.formatSkippedDependents(skipReasons));
  return dependents;
}

async function buildFollowUpPrompt(client: RepoClient, number: number, dependents: Dependent[]): Promise<string> {
  const params = { ...client.repoParams, pull_number: number };
  const { data: pullRequest } = await client.request("GET /repos/{owner}/{repo}/pulls/{pull_number}", params);
  const description = redactSecrets(`${pullRequest.title}\n\n${extractVisibleText(pullRequest.body ?? "")}`);
  const diff = await readPullRequestDiff(client, { number, changedFiles: pullRequest.changed_files }, MAX_LENGTH.patch);
  return [
    `# Merged in ${client.repo.fullName}`,
    wrapUntrustedText(`#${number}`, truncateMiddle(description, MAX_LENGTH.description)),
    wrapUntrustedText("diff", diff),
    "# Dependent repositories, in the order in which they update",
    dependents.map(({ repoName }) => `- ${repoName}`).join("\n"),
  ].join("\n\n");
}
