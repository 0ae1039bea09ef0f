import { z } from "zod";
import { wrapUntrustedText } from "../../../agent/prompts.ts";
import { defineTool, type Tool, ToolError } from "../../../agent/tool.ts";
import { createReadOnlyTools } from "../../../agent/tools/index.ts";
import { AgentWorkspace } from "../../../coding/agent-workspace.ts";
import { type CodingDependencies, createDefaultBranchContext } from "../../../coding/context.ts";
import type { Run } from "../../../engine/run.ts";
import { formatItemRefs } from "../../../lib/format.ts";
import { UserError } from "../../../lib/user-error.ts";
import type { Workspace } from "../../../sandbox/workspace/workspace.ts";
import type { TriageSource } from "../source/source.ts";
import type { TriageContext } from "./context.ts";
import { formatItem, formatItemList } from "./format-items.ts";
import { ITEM_LENGTH_LIMITS } from "./task-prompt.ts";

const MAX_ITEMS_PER_CALL = 3;
const MAX_SEARCH_RESULTS = 8;
const itemNumberSchema = z.int32().min(1);

const PARAMETER_SCHEMAS = {
  items: z.object({ numbers: z.array(itemNumberSchema).min(1).max(MAX_ITEMS_PER_CALL) }),
  diff: z.object({ number: itemNumberSchema }),
  commit: z.object({ sha: z.string().regex(/^[0-9a-fA-F]{7,40}$/) }),
  search: z.object({ text: z.string().min(1).max(2_000).describe("Keywords, a sentence or an error message") }),
};

const createReadItemsTool = (context: TriageContext) =>
  defineTool({
    name: "read_items",
    description:
      "Read issues or pull requests of this repository in full, with their whole logs and their newest comments.",
    parameters: PARAMETER_SCHEMAS.items,
    readOnly: true,
    formatLabel: ({ numbers }) => `Reading ${formatItemRefs(numbers)}`,
    async run({ numbers }) {
      const items = await context.fetchItems(numbers);
      const { cluster } = context.sources;
      const missingNumbers = numbers.filter((number) => !items.some((item) => item.number === number));
      const texts = items.map((item) => formatItem(item, cluster, ITEM_LENGTH_LIMITS.max));
      return [
        ...texts,
        ...(missingNumbers.length > 0 ? [`Not available: ${formatItemRefs(missingNumbers)}.`] : []),
      ].join("\n\n");
    },
  });

const createReadDiffTool = (context: TriageContext) =>
  defineTool({
    name: "read_diff",
    description: "Read the diff of a pull request.",
    parameters: PARAMETER_SCHEMAS.diff,
    readOnly: true,
    formatLabel: ({ number }) => `Reading the diff of #${number}`,
    async run({ number }) {
      const diff = await context.fetchDiff(number);
      if (diff === undefined) throw new ToolError(`There is no pull request #${number} to read.`);
      return wrapUntrustedText(`diff of #${number}`, diff);
    },
  });

const createReadCommitTool = (context: TriageContext) =>
  defineTool({
    name: "read_commit",
    description: "Read a commit's message and diff, and learn whether it is on the default branch.",
    parameters: PARAMETER_SCHEMAS.commit,
    readOnly: true,
    formatLabel: ({ sha }) => `Reading commit ${sha}`,
    async run({ sha }) {
      const commit = await context.fetchCommit(sha);
      if (!commit) throw new ToolError("This repository has no such commit.");
      return `On the default branch: ${commit.isOnDefaultBranch}\n${wrapUntrustedText(commit.sha, commit.text)}`;
    },
  });

const createSearchTool = (source: TriageSource, context: TriageContext) =>
  defineTool({
    name: "search_backlog",
    description: "Find open and closed issues and pull requests of this repository by their words.",
    parameters: PARAMETER_SCHEMAS.search,
    readOnly: true,
    formatLabel: ({ text }) => `Searching the backlog for ${text}`,
    async run({ text }) {
      const numbers = await source.searchItems(text, MAX_SEARCH_RESULTS);
      // Fetching through `context` returns the current state and omits security-sensitive items.
      const items = await context.fetchItems(numbers);
      return items.length > 0
        ? formatItemList(items, context.sources.cluster, ITEM_LENGTH_LIMITS.min * 2)
        : "Nothing found.";
    },
  });

/** Opens the default branch in a sandbox on first use. If no sandbox is available, the tool call fails, not the run. */
function createLazyWorkspace(dependencies: CodingDependencies, run: Run): () => Promise<Workspace> {
  const openWorkspace = async () => {
    try {
      const { context } = await createDefaultBranchContext(dependencies, run, "code");
      return await new AgentWorkspace(context, { name: "triage", skipSetup: true }).open();
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      run.log.warn({ err: error }, "No sandbox is available, so triage continues without the code");
      throw new ToolError("The code cannot be read here. Judge without it.");
    }
  };
  let workspace: Promise<Workspace> | undefined;
  return () => {
    workspace ??= openWorkspace();
    return workspace;
  };
}

export const createCodeTools = (dependencies: CodingDependencies, run: Run): Tool[] =>
  createReadOnlyTools(createLazyWorkspace(dependencies, run));

export const createBacklogTools = (source: TriageSource, context: TriageContext): Tool[] => [
  createSearchTool(source, context),
  createReadItemsTool(context),
  createReadDiffTool(context),
  createReadCommitTool(context),
];
