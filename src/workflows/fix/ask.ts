import { z } from "zod";
import { AgentWorkspace } from "../../coding/agent-workspace.ts";
import { type CodingContext, type CodingDependencies, createDefaultBranchContext } from "../../coding/context.ts";
import { codingRequestSchema } from "../../coding/request.ts";
import { buildRepositoryPrompt, buildRequestPrompt } from "../../coding/task-prompt.ts";
import type { Workflow } from "../../engine/workflow.ts";
import { joinMarkdown, type SafeMarkdown } from "../../lib/safe-markdown.ts";
import { redactSecrets } from "../../lib/secrets.ts";
import { formatCode, formatLink, sanitizeMarkdown } from "../../markdown/sanitize.ts";
import * as messages from "./messages.ts";

const MAX_LISTED_SOURCES = 10;

const inputSchema = codingRequestSchema.extend({
  /** The pull request that the question is about. Format 1 runs have it only in `record.thread`. */
  pullNumber: z.number().optional(),
});

const replySchema = z.object({
  answer: z.string().describe("Markdown."),
  sources: z.array(z.object({ path: z.string().describe("Relative to the repository root."), line: z.int() })),
});

type Reply = z.infer<typeof replySchema>;

/** Answers a question from the code of the default branch or, on a pull request, of its head. */
export const askWorkflow: Workflow<z.infer<typeof inputSchema>, CodingDependencies> = {
  name: "ask",
  queue: "coding",
  input: inputSchema,
  async run(run, request, services) {
    const { context: defaultContext } = await createDefaultBranchContext(services, run, "base");
    const { thread, origin } = run.record;
    const pullNumber = thread?.isPull ? thread.number : request.pullNumber;
    const context = pullNumber ? await createHeadContext(defaultContext, pullNumber) : defaultContext;

    await run.reportStatus(messages.READING_CODE);
    const agentWorkspace = new AgentWorkspace(context, { name: "ask", skipSetup: true });
    const answerer = agentWorkspace.createReader({ name: "answerer", output: replySchema });
    const repositoryPrompt = await buildRepositoryPrompt(context, defaultContext.base.commit);
    const question = `${buildRequestPrompt(request, origin.actor)}\n\n${repositoryPrompt}`;
    const { answer, sources } = await answerer.ask("question", question, validateReply);

    const links = await buildPermalinks(context, sources);
    const parts = [sanitizeMarkdown(redactSecrets(answer)), links.length > 0 && messages.formatSources(links)];
    await run.postNotice("answer", joinMarkdown(parts));
    return messages.ANSWERED;
  },
};

const validateReply = ({ answer }: Reply) => (answer.trim() ? [] : ["The answer is empty."]);

async function createHeadContext(context: CodingContext, pullNumber: number): Promise<CodingContext> {
  const commit = await context.run.step("head", z.string(), () => context.mirror.fetchPullRequest(pullNumber));
  return { ...context, base: { commit, isDefaultBranch: false } };
}

/** Links to each of `sources` whose file exists at the base commit. */
async function buildPermalinks(
  { run, mirror, base }: CodingContext,
  sources: Reply["sources"],
): Promise<SafeMarkdown[]> {
  const paths = new Set(await mirror.listFiles(base.commit));
  return sources
    .filter(({ path, line }) => paths.has(path) && line > 0)
    .slice(0, MAX_LISTED_SOURCES)
    .map(({ path, line }) => {
      const url = `${run.client.url}/blob/${base.commit}/${path.split("/").map(encodeURIComponent).join("/")}`;
      return formatLink(formatCode(`${path}:${line}`), `${url}#L${line}`);
    });
}
