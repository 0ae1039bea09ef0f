import { wrapUntrustedText } from "../../agent/prompts.ts";
import type { BacklogService } from "../../backlog/sync/backlog-service.ts";
import type { Run } from "../../engine/run.ts";
import type { RepoClient } from "../../github/client.ts";
import { type Item, readItems } from "../../github/items.ts";
import { isSecuritySensitive } from "../../github/security.ts";

/** A label that a new issue may receive. */
export interface CandidateLabel {
  name: string;
  description: string | null;
  /** Present if the label is likely, according to the repository's history. */
  prediction?: { score: number; isPrecise: boolean; examples: Item[] };
}

const MAX_CANDIDATE_LABELS = 200;

/** Returns the repository's labels that `issue` lacks: the likely ones first, then the allowed ones. */
export async function listCandidateLabels(
  { client, settings }: Run,
  issue: Item,
  backlogs: BacklogService,
): Promise<CandidateLabel[]> {
  if (!settings.suggest.labels) return [];
  const suggestions = await backlogs.suggestLabels(client, issue.number);
  const [labels, exampleItems] = await Promise.all([
    client.paginate("GET /repos/{owner}/{repo}/labels", { ...client.repoParams, per_page: 100 }),
    readItems(client, [...new Set(suggestions.flatMap(({ examples }) => examples))]),
  ]);
  const getExampleItems = (numbers: number[]) =>
    numbers.flatMap((number) => exampleItems.get(number) ?? []).filter((item) => !isSecuritySensitive(item));
  const getPriority = ({ name, prediction }: CandidateLabel) =>
    prediction ? 2 + prediction.score : Number(settings.allowed_labels.includes(name));
  return labels
    .filter(({ name }) => !/^claw:/i.test(name) && !issue.labels.includes(name))
    .map(({ name, description }): CandidateLabel => {
      const suggestion = suggestions.find((other) => other.name === name);
      const prediction = suggestion && { ...suggestion, examples: getExampleItems(suggestion.examples) };
      return { name, description, ...(prediction && { prediction }) };
    })
    .sort((a, b) => getPriority(b) - getPriority(a))
    .slice(0, MAX_CANDIDATE_LABELS);
}

export function formatLabelForModel({ name, description, prediction }: CandidateLabel): string {
  const line = `- ${JSON.stringify(name)} ${description ?? ""}`.trimEnd();
  if (!prediction) return line;
  const titles = prediction.examples.map(({ number, title }) => `#${number} ${title}`);
  const examples = titles.length > 0 ? [wrapUntrustedText("similar issues with this label", titles.join("\n"))] : [];
  return [`${line} (score from history: ${Math.round(100 * prediction.score)}%)`, ...examples].join("\n");
}

/** Returns the lowercased names of the labels that were ever removed from issue `number`. */
export async function listRemovedLabels(client: RepoClient, number: number): Promise<Set<string>> {
  const params = { ...client.repoParams, issue_number: number, per_page: 100 };
  const events = await client.paginate("GET /repos/{owner}/{repo}/issues/{issue_number}/events", params);
  return new Set(
    events.flatMap((event) =>
      event.event === "unlabeled" && "label" in event ? [event.label.name.toLowerCase()] : [],
    ),
  );
}
