import { stringify } from "yaml";
import { z } from "zod";
import { AgentStalledError } from "../agent/errors.ts";
import { wrapUntrustedText } from "../agent/prompts.ts";
import { AgentWorkspace } from "./agent-workspace.ts";
import { openCheckout, SetupError } from "./checkout.ts";
import type { CodingContext } from "./context.ts";
import { listFallbackEnvironments } from "./project/candidates.ts";
import { type Environment, formatCommands, overrideCommands, type ToolchainName } from "./project/environment.ts";
import * as messages from "./project/messages.ts";
import { detectRevision, openEnvironmentStore, readProject } from "./project/project.ts";
import { buildRepositoryPrompt } from "./task-prompt.ts";
import type { CommandReport } from "./verification/report.ts";
import { runBaseTests } from "./verification/verify.ts";

const ROLE = "environment-repairer";

const repairSchema = z.object({
  setup: z.string().nullable().describe("The whole setup command, as one bash script. Null keeps the current one."),
  test: z.string().nullable().describe("The whole test command, including any build. Null keeps the current one."),
  summary: z.string().describe("One or two sentences for the maintainers: the cause, and what you changed."),
});

interface Repair {
  environment: Environment;
  summary?: string;
}

/** Whether `reports` show a working test runner, even if some tests fail. */
export const hasRunTests = (reports: readonly CommandReport[]): boolean =>
  reports.some(({ outcome, passed }) => outcome === "passed" || passed > 0);

/** A timeout is not one, because other commands would not make the suite faster. */
const findRunnerFailure = (reports: readonly CommandReport[]): CommandReport | undefined =>
  hasRunTests(reports) ? undefined : reports.find(({ outcome }) => outcome === "failed");

/**
 * Checks that the base's tests run in the detected environment, and otherwise looks for one in which they do.
 * `readProject` returns the result until the repository's manifests, workflows or settings change.
 */
export async function ensureEnvironment(context: CodingContext): Promise<void> {
  const { run, base } = context;
  if (!base.isDefaultBranch) return;
  const { environment: detected, inputKey } = await detectRevision(context, base.commit);
  const store = openEnvironmentStore(context);
  const hasDetectedCommand =
    (detected.setup && !run.settings.setup) || (formatCommands(detected).test && !run.settings.test);
  if (!hasDetectedCommand || (await store.getEnvironment(inputKey))) return;

  const reports = await tryEnvironment(context);
  const isSetupFailure = reports instanceof SetupError;
  const failure = isSetupFailure ? reports.report : findRunnerFailure(reports);
  // A `setup` setting is never replaced, so nothing else can fix its failure.
  const canRepair = failure && !(isSetupFailure && run.settings.setup);
  const repair = canRepair ? await findRepair(context, detected, failure) : undefined;
  if (!repair && isSetupFailure) throw reports;
  // Failing tests may be the very bug that the run is about, so without a repair the detected environment stays.
  await store.saveEnvironment(inputKey, repair?.environment ?? detected);
  if (!repair || !failure) return;

  const { setup, test } = formatCommands(repair.environment);
  const toolchains = Object.entries(repair.environment.toolchains)
    .filter(([name, range]) => range !== detected.toolchains[name as ToolchainName])
    .map((entry) => entry.join(" "));
  const settings = stringify({ setup, test }, { lineWidth: 0 });
  const description = { failedCommand: failure.command, summary: repair.summary, settings, toolchains };
  await run.postNotice(`environment/${inputKey}`, messages.formatRepair(description));
}

/** Installs the environment in a new sandbox, and returns the reports of the base's tests. */
async function tryEnvironment(context: CodingContext): Promise<CommandReport[] | SetupError> {
  try {
    const project = await readProject(context);
    if (project.commands.test) return await runBaseTests(context);
    await (await openCheckout(context, project)).close();
    return [];
  } catch (error) {
    if (error instanceof SetupError) return error;
    throw error;
  }
}

async function findRepair(
  context: CodingContext,
  detected: Environment,
  failure: CommandReport,
): Promise<Repair | undefined> {
  const { run, mirror, base } = context;
  await run.reportStatus(messages.REPAIRING_ENVIRONMENT);
  const { files } = await detectRevision(context, base.commit);
  const fallbacks = await listFallbackEnvironments({ mirror, commit: base.commit, files }, run.settings, detected);
  for (const environment of fallbacks) {
    const reports = await tryEnvironment({ ...context, environment });
    if (!(reports instanceof SetupError) && hasRunTests(reports)) return { environment };
  }
  // The harness runs the agent's commands without asking, which `supervised` forbids.
  return run.settings.supervised ? undefined : askAgentForRepair(context, detected, failure);
}

/**
 * The agent sees only the default branch and the failure, not the issue or any steering, because other runs will use
 * its commands. Nothing else leaves its sandbox.
 */
async function askAgentForRepair(
  context: CodingContext,
  detected: Environment,
  failure: CommandReport,
): Promise<Repair | undefined> {
  const { run, base } = context;
  const applyAnswer = ({ setup, test }: z.infer<typeof repairSchema>) =>
    overrideCommands(
      detected,
      { setup: run.settings.setup ?? setup ?? undefined, test: run.settings.test ?? test ?? undefined },
      ROLE,
    );
  const listProblems = async (answer: z.infer<typeof repairSchema>): Promise<string[]> => {
    if (!answer.setup && !answer.test) return [];
    const reports = await tryEnvironment({ ...context, environment: applyAnswer(answer) });
    if (reports instanceof SetupError) return [`Setup failed in a new sandbox:\n${formatReport(reports.report)}`];
    // A replaced test command must name passing tests, because `true` also exits with code 0.
    const isConfirmed = answer.test ? reports.some(({ passed }) => passed > 0) : hasRunTests(reports);
    return isConfirmed ? [] : [`No test passed in a new sandbox:\n${reports.map(formatReport).join("\n")}`];
  };

  // A resumed run starts a new conversation, since the cause may have been a registry's outage.
  const name = `environment/${base.commit}/${run.record.resumes}`;
  const agentWorkspace = new AgentWorkspace(context, { name, skipSetup: true });
  const conversation = agentWorkspace.createWriter({ name: ROLE, output: repairSchema }, run.createAgentHost(name));
  const prompt = [
    await buildRepositoryPrompt(context, base.commit),
    `# Toolchains\n\n${stringify(detected.toolchains)}`,
    `# The failure\n\n${formatReport(failure)}`,
  ].join("\n\n");
  try {
    const answer = await conversation.ask(name, prompt, listProblems);
    return answer.setup || answer.test ? { environment: applyAnswer(answer), summary: answer.summary } : undefined;
  } catch (error) {
    if (error instanceof AgentStalledError) return undefined;
    throw error;
  } finally {
    await agentWorkspace.close();
  }
}

const formatReport = ({ command, output }: CommandReport): string =>
  wrapUntrustedText("output", `$ ${command}\n${output}`);
