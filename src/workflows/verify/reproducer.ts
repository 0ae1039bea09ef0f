// The agent that turns a report into a reproduction.
import { posix } from "node:path";
import { z } from "zod";
import { wrapUntrustedText } from "../../agent/prompts.ts";
import { AgentWorkspace } from "../../coding/agent-workspace.ts";
import type { CodingContext } from "../../coding/context.ts";
import { type BugReproduction, bugReproductionSchema } from "../../coding/reproduction.ts";
import type { CodingRequest } from "../../coding/request.ts";
import { buildRepositoryPrompt, buildRequestPrompt } from "../../coding/task-prompt.ts";
import { findSecrets } from "../../lib/secrets.ts";
import { createCommitContext, type ProbeRunner } from "./probe-runner.ts";
import type { ReportedVersions } from "./reported-versions.ts";

const MAX_REPRODUCTION_LENGTH = 200_000;
/** The command is passed as one command-line argument. */
const MAX_COMMAND_LENGTH = 30_000;
const DEFAULT_REQUEST_TEXT = "Reproduce the issue below.";
const OTHER_FAILURE_PROMPT =
  "The harness ran the reproduction on a clean checkout. It must either fail and print each line of `failureOutput`, or exit with 0 and not print them. It did neither:";

export const reproducerAnswerSchema = z.object({
  isSecuritySensitive: z.boolean().describe("Whether the report describes a vulnerability. If so, write nothing else."),
  reproduction: bugReproductionSchema.nullable().describe("Null if the report describes nothing that can run here."),
  summary: z.string().describe("One or two sentences: what the reproduction checks, or why there is none."),
  question: z.string().describe("The one question for the reporter that helps most if the bug does not appear."),
});
export type ReproducerAnswer = z.infer<typeof reproducerAnswerSchema>;

const isRepositoryPath = (path: string): boolean =>
  path === posix.normalize(path) && !/^(?:\/|\.\.?(?:\/|$))|(?:^|\/)\.git(?:\/|$)|\/$|\0/i.test(path);

function listReproductionErrors({ files, command, failureOutput }: BugReproduction): string[] {
  const text = [command, failureOutput, ...files.flatMap(({ path, content }) => [path, content])].join("\n");
  return [
    !command.trim() && "`command` is empty.",
    (command.length > MAX_COMMAND_LENGTH || command.includes("\0")) &&
      `\`command\` must have at most ${MAX_COMMAND_LENGTH} characters, and no NUL.`,
    !failureOutput.trim() && "`failureOutput` is empty, so it cannot distinguish this failure from others.",
    ...files.map(
      ({ path }) => !isRepositoryPath(path) && `${JSON.stringify(path)} is not a normalized path in the work tree.`,
    ),
    text.length > MAX_REPRODUCTION_LENGTH && `The reproduction has over ${MAX_REPRODUCTION_LENGTH} characters.`,
    findSecrets(text).length > 0 && "The reproduction contains a credential. Replace it with an obvious placeholder.",
  ].filter((error) => error !== false);
}

async function buildReproducerPrompt(context: CodingContext, request: CodingRequest, versions: ReportedVersions) {
  const [{ commit }] = versions;
  const commitLines = [
    ...versions.map(
      ({ commit, tag }) => `- ${commit}: ${tag ? "a release that the report names" : "the day of the report"}`,
    ),
    `- ${context.base.commit}: the default branch today`,
  ];
  return [
    buildRequestPrompt({ ...request, text: request.text || DEFAULT_REQUEST_TEXT }, context.run.record.origin.actor),
    await buildRepositoryPrompt(createCommitContext(context, commit), context.base.commit),
    `# Commits\n\nThe first one is checked out. Read the others with \`git show\` or \`git diff\`.\n\n${commitLines.join("\n")}`,
  ].join("\n\n");
}

/** Runs the reproducer on the first of `versions`. A reproduction that fails there for another reason is sent back. */
export async function writeReproduction(
  context: CodingContext,
  probeRunner: ProbeRunner,
  request: CodingRequest,
  versions: ReportedVersions,
): Promise<ReproducerAnswer> {
  const [{ commit }, ...otherVersions] = versions;
  const commitContext = createCommitContext(context, commit);
  const extraCommits = [...otherVersions.map((version) => version.commit), context.base.commit];
  const agentWorkspace = new AgentWorkspace(
    { ...commitContext, base: { ...commitContext.base, extraCommits } },
    { name: "reproducer" },
  );
  const reproducer = agentWorkspace.createWriter({ name: "reproducer", output: reproducerAnswerSchema });
  const prompt = await buildReproducerPrompt(context, request, versions);
  const answer = await reproducer.ask(
    "report",
    prompt,
    async ({ reproduction, isSecuritySensitive }, { isLastAttempt }) => {
      if (!reproduction || isSecuritySensitive) return [];
      const errors = listReproductionErrors(reproduction);
      if (errors.length > 0 || isLastAttempt) return errors;
      const { cause, output } = await probeRunner.probeCommit(reproduction, commit);
      return cause && cause !== "setup" ? [`${OTHER_FAILURE_PROMPT}\n${wrapUntrustedText(cause, output)}`] : [];
    },
  );
  await agentWorkspace.close();
  return answer;
}
