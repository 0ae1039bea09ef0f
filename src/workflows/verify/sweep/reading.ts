// For an issue that cannot be reproduced, the model cites the commit and the lines that resolve it. Code checks both.
import { z } from "zod";
import { wrapUntrustedText } from "../../../agent/prompts.ts";
import { AgentWorkspace } from "../../../coding/agent-workspace.ts";
import type { CodingContext } from "../../../coding/context.ts";
import { formatPatch } from "../../../coding/diffs.ts";
import { readTextFile } from "../../../coding/project/project.ts";
import type { CodingRequest } from "../../../coding/request.ts";
import { buildRepositoryPrompt, buildRequestPrompt } from "../../../coding/task-prompt.ts";
import { shaSchema } from "../../../git/change-set.ts";
import { computeDiff } from "../../../git/diff.ts";
import { redactSecrets } from "../../../lib/secrets.ts";
import { truncateMiddle } from "../../../markdown/truncate.ts";
import type { RelatedChange } from "./candidates.ts";

const MAX_PATCH_LENGTH = 10_000;
const MAX_CITATIONS = 5;
const REQUEST_TEXT = "Decide whether the default branch already resolves the issue below.";

const citationSchema = z.object({
  path: z.string().describe("Relative to the repository root."),
  line: z.int().describe("The line number at which `quote` starts."),
  quote: z.string().describe("One to ten whole lines, copied exactly, without line numbers."),
});
export type Citation = z.infer<typeof citationSchema>;

const resolutionSchema = z.object({
  commit: z.string().describe("The full hash of the commit that resolved the issue."),
  citations: z.array(citationSchema).describe("The lines on the default branch that do what the issue asks."),
});
type Resolution = z.infer<typeof resolutionSchema>;

export const readingSchema = z.object({
  resolution: resolutionSchema.nullable().describe("Null unless all of the issue is resolved."),
  reason: z.string().describe("One sentence for the reporter: how to get what they asked for, or what is missing."),
});
export type Reading = z.infer<typeof readingSchema>;

export const splitQuote = ({ quote }: Citation): string[] => quote.trim().split("\n");

async function findCitationError({ mirror, base }: CodingContext, citation: Citation): Promise<string | undefined> {
  const { path, line, quote } = citation;
  const isTracked = (await mirror.listFiles(base.commit)).includes(path);
  const lines = isTracked ? (await readTextFile(mirror, base.commit, path))?.split("\n") : undefined;
  if (!lines) return `${JSON.stringify(path)} is not a file on the default branch.`;
  const isExact = splitQuote(citation).every((text, index) => lines[line - 1 + index]?.trim() === text.trim());
  return isExact && quote.trim() ? undefined : `The quote does not match ${JSON.stringify(path)} at line ${line}.`;
}

async function listResolutionErrors(context: CodingContext, { commit, citations }: Resolution): Promise<string[]> {
  const { mirror, base } = context;
  const isOnDefaultBranch = shaSchema.safeParse(commit).success && (await mirror.isAncestor(commit, base.commit));
  return [
    !isOnDefaultBranch && "`commit` is not the full hash of a commit on the default branch.",
    (citations.length === 0 || citations.length > MAX_CITATIONS) && `Give 1 to ${MAX_CITATIONS} citations.`,
    ...(await Promise.all(citations.slice(0, MAX_CITATIONS).map((citation) => findCitationError(context, citation)))),
  ].filter((error) => typeof error === "string");
}

/** Returns no section for a pull request that was merged into another branch. */
async function buildChangeSections({ mirror, base }: CodingContext, change: RelatedChange): Promise<string[]> {
  const { commit, pullNumber, title } = change;
  if (!commit || !(await mirror.isAncestor(commit, base.commit))) return [];
  const [parent] = (await mirror.listCommits(commit, { limit: 1 })).flatMap(({ parents }) => parents);
  const patch = parent ? formatPatch(await computeDiff(mirror, parent, commit)) : "";
  const text = `${redactSecrets(title)}\n\n${truncateMiddle(patch, MAX_PATCH_LENGTH)}`;
  return [
    `# Commit ${commit}${pullNumber ? `, from pull request #${pullNumber}` : ""}`,
    wrapUntrustedText("commit", text),
  ];
}

/** Returns the model's judgment. A resolution whose commit or citations are not on the default branch is dropped. */
export async function judgeFromReading(
  context: CodingContext,
  request: CodingRequest,
  changes: RelatedChange[],
): Promise<Reading> {
  const sections = [
    buildRequestPrompt({ ...request, text: REQUEST_TEXT }, context.run.record.origin.actor),
    await buildRepositoryPrompt(context, context.base.commit),
  ];
  for (const change of changes) sections.push(...(await buildChangeSections(context, change)));
  const agentWorkspace = new AgentWorkspace(context, { name: "reading", skipSetup: true });
  const reader = agentWorkspace.createReader({ name: "resolution-checker", output: readingSchema });
  const reading = await reader.ask("issue", sections.join("\n\n"), ({ resolution }, { isLastAttempt }) =>
    resolution && !isLastAttempt ? listResolutionErrors(context, resolution) : [],
  );
  await agentWorkspace.close();
  const errors = reading.resolution ? await listResolutionErrors(context, reading.resolution) : [];
  return errors.length === 0 ? reading : { ...reading, resolution: null };
}
