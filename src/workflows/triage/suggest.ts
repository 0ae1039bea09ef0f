import { z } from "zod";
import { Conversation } from "../../agent/conversation.ts";
import type { ModelClient } from "../../agent/model-client.ts";
import { wrapUntrustedText } from "../../agent/prompts.ts";
import { findReachedLimit } from "../../engine/budget.ts";
import type { Run } from "../../engine/run.ts";
import type { RunStore } from "../../engine/run-store.ts";
import type { Workflow } from "../../engine/workflow.ts";
import { type Item, readItems } from "../../github/items.ts";
import { addLabels, hasHoldLabel } from "../../github/labels.ts";
import { isSecuritySensitive } from "../../github/security.ts";
import { truncateMiddle } from "../../markdown/truncate.ts";
import { extractVisibleText } from "../../markdown/visible-text.ts";
import type { ClusterItem } from "./cluster/cluster.ts";
import { condenseLogs } from "./judging/condense.ts";
import * as messages from "./messages.ts";
import { screenCandidates } from "./screening/screen.ts";
import { createRepositorySource, type SourceDependencies } from "./source/repository.ts";
import { formatLabelForModel, listCandidateLabels, listRemovedLabels } from "./suggest-labels.ts";

interface SuggestDependencies extends SourceDependencies {
  models: ModelClient;
  runs: RunStore;
}

/** Anyone can open an issue, so suggestions leave half of the day's budget for maintainers. */
const MAX_BUDGET_FRACTION = 0.5;
const LIMITS = {
  candidates: 5,
  duplicates: 3,
  labels: 4,
  issueLength: 6000,
  candidateLength: 2500,
};

const inputSchema = z.object({ number: z.number() });

const answerSchema = z.object({
  security_sensitive: z.boolean().describe("Whether the issue may describe a vulnerability or holds a credential."),
  labels: z.array(z.string()).describe("Names from the list of labels, most confident first."),
  duplicates: z.array(
    z.object({
      number: z.int().describe("One of the earlier items."),
      reason: z.string().describe("One sentence for the reporter: what the two have in common."),
    }),
  ),
});

const suggestionSchema = answerSchema.partial({ security_sensitive: true }).extend({
  /** The labels whose measured precision at this issue's score is high enough to add them without review. */
  preciseLabels: z.array(z.string()).optional(),
});
type Suggestion = z.infer<typeof suggestionSchema>;
const EMPTY_SUGGESTION: Suggestion = { labels: [], duplicates: [] };
const SENSITIVE_RESULT: Suggestion = { ...EMPTY_SUGGESTION, security_sensitive: true };

const formatItemForModel = ({ number, title, body }: Item | ClusterItem, maxLength: number) =>
  wrapUntrustedText(`#${number}`, `${title}\n\n${truncateMiddle(condenseLogs(extractVisibleText(body)), maxLength)}`);

async function findDuplicateCandidates(
  run: Run,
  issue: Item,
  dependencies: SuggestDependencies,
): Promise<ClusterItem[]> {
  if (!run.settings.suggest.duplicates) return [];
  const source = createRepositorySource(dependencies, run.client);
  const context = { source, models: dependencies.models, host: run.createAgentHost("screen") };
  return (await screenCandidates(context, issue.number))
    .flatMap(({ item, isMatch }) => (isMatch && !item.pull && item.number < issue.number ? [item] : []))
    .slice(0, LIMITS.candidates);
}

/** Asks the model for a suggestion, and drops any label or item that was not among the candidates. */
async function generateSuggestion(run: Run, number: number, dependencies: SuggestDependencies): Promise<Suggestion> {
  const issue = (await readItems(run.client, [number])).get(number);
  if (issue && isSecuritySensitive(issue)) return SENSITIVE_RESULT;
  if (issue?.state !== "OPEN" || hasHoldLabel(issue.labels)) return EMPTY_SUGGESTION;
  const usage = await dependencies.runs.usage.getDailyUsage(run.client.repo.id);
  if (findReachedLimit(usage, run.settings.budget.day, MAX_BUDGET_FRACTION)) return EMPTY_SUGGESTION;
  const [labels, candidates] = await Promise.all([
    listCandidateLabels(run, issue, dependencies.backlogs),
    findDuplicateCandidates(run, issue, dependencies),
  ]);
  if (labels.length + candidates.length === 0) return EMPTY_SUGGESTION;

  const message = [
    "## Labels",
    labels.map(formatLabelForModel).join("\n"),
    "## New issue",
    formatItemForModel(issue, LIMITS.issueLength),
    "## Earlier items",
    ...candidates.map(
      (item) => `#${item.number} (${item.state.toLowerCase()})\n${formatItemForModel(item, LIMITS.candidateLength)}`,
    ),
  ];
  const role = { name: "suggester", output: answerSchema };
  const answer = await new Conversation(dependencies.models, run.createAgentHost(role.name), role).ask(
    "task",
    message.join("\n\n"),
  );
  if (answer.security_sensitive) return SENSITIVE_RESULT;
  return {
    preciseLabels: labels.filter(({ prediction }) => prediction?.isPrecise).map(({ name }) => name),
    labels: [...new Set(answer.labels)]
      .filter((name) => labels.some((label) => label.name === name))
      .slice(0, LIMITS.labels),
    duplicates: candidates
      .flatMap((item) => answer.duplicates.find(({ number }) => number === item.number) ?? [])
      .slice(0, LIMITS.duplicates),
  };
}

/** Notifies maintainers in private. The comment in the inbox issue names neither issue `number` nor the reason. */
async function reportSensitiveIssue(run: Run, number: number) {
  const { client, settings } = run;
  const notice = messages.formatSensitiveIssueNotice(client.url, number);
  await run.postNotice("security", notice, "private");
  run.log.warn(
    { repo: client.repo.fullName, number },
    "A new issue may report a vulnerability or contain a credential",
  );
  if (settings.inbox) await client.comments.post(settings.inbox, run.id, messages.PRIVATE_NOTICE_WAITING);
  return notice;
}

/** Labels a new issue and links to likely duplicates. Posts nothing if there is no suggestion. */
export const suggestWorkflow: Workflow<z.infer<typeof inputSchema>, SuggestDependencies> = {
  name: "suggest",
  queue: "triage",
  input: inputSchema,
  async run(run, { number }, dependencies) {
    const { client, settings } = run;
    const suggestion = await run.step("suggestion", suggestionSchema, () =>
      generateSuggestion(run, number, dependencies),
    );
    if (suggestion.security_sensitive) return reportSensitiveIssue(run, number);
    const { preciseLabels = [], duplicates } = suggestion;
    const allLabels = [...new Set([...preciseLabels, ...suggestion.labels])];
    // Read in every execution, so that a retry cannot add a label that was removed after the first attempt.
    const removedLabels = allLabels.length > 0 ? await listRemovedLabels(client, number) : new Set();
    const labels = allLabels.filter((label) => !removedLabels.has(label.toLowerCase()));
    if (labels.length + duplicates.length === 0) return messages.NO_SUGGESTION;

    const appliedLabels = labels.filter(
      (label) => preciseLabels.includes(label) && settings.allowed_labels.includes(label),
    );
    if (appliedLabels.length > 0) await run.step("labels", z.unknown(), () => addLabels(client, number, appliedLabels));
    const suggestedLabels = labels.filter((label) => !appliedLabels.includes(label));
    if (suggestedLabels.length + duplicates.length > 0) {
      await client.comments.post(number, run.id, messages.formatSuggestion(suggestedLabels, duplicates));
    }
    return messages.formatSuggestion(labels, duplicates);
  },
};
