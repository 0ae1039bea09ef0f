import { z } from "zod";
import { loadPrompt, wrapUntrustedText } from "../../../agent/prompts.ts";
import type { CodingDependencies } from "../../../coding/context.ts";
import { failUntilResumed } from "../../../coding/implementation-loop.ts";
import { implementerAnswerSchema, type VerifiedWork } from "../../../coding/implementer.ts";
import type { CommandReport } from "../../../coding/verification/report.ts";
import type { Run } from "../../../engine/run.ts";
import type { Workflow } from "../../../engine/workflow.ts";
import { formatCount } from "../../../lib/format.ts";
import type { SafeMarkdown } from "../../../lib/safe-markdown.ts";
import { truncateMiddle } from "../../../markdown/truncate.ts";
import { createAmendLoop, loadAmendableTarget } from "../amend.ts";
import { publishWork } from "../publish.ts";
import { pullRequestInputSchema } from "../target.ts";
import * as messages from "./messages.ts";
import {
  listFailureNames,
  type Reproduction,
  reclassifyFailure,
  reproduceFailure,
  reproductionSchema,
} from "./reproduction.ts";
import { type CiStatus, ciStatusSchema, type Diagnosis, readCiStatus } from "./status.ts";

const MAX_TOTAL_LOG_LENGTH = 60_000;

const STILL_FAILING_PROMPT =
  "On a clean checkout of your change, these tests still fail. They pass on the base, and making them pass is the task. Find the cause and fix it without weakening them.";

const fixCiInputSchema = pullRequestInputSchema.extend({
  /** The commit whose failed check started the run. Undefined if a user started it. */
  failedOn: z.string().optional(),
});

const listRealFailures = ({ failures }: CiStatus) => failures.filter(({ cause }) => cause === "real");

/** Diagnoses the failed checks of a pull request, and fixes those that the pull request caused. */
export const fixCiWorkflow: Workflow<z.infer<typeof fixCiInputSchema>, CodingDependencies> = {
  name: "fix-ci",
  queue: "coding",
  input: fixCiInputSchema,
  async run(run, input, services) {
    const target = await loadAmendableTarget(services, run, input);
    const { failedOn } = input;
    const { head } = target.pull;
    if (failedOn && failedOn !== head) return messages.formatStaleFailure(failedOn);

    await run.reportStatus(messages.READING_CHECKS);
    const reportedStatus = await run.step("ci", ciStatusSchema, () => readCiStatus(target));
    if (reportedStatus.failures.length === 0)
      return endWithoutPatch(run, messages.formatNoFailure(head, reportedStatus));
    if (listRealFailures(reportedStatus).length === 0)
      return endWithoutPatch(run, messages.formatDiagnoses(reportedStatus));

    await run.reportStatus(messages.REPRODUCING_FAILURE);
    const reproduction = await run.step("reproduction", reproductionSchema, () => reproduceFailure(target));
    const status = {
      ...reportedStatus,
      failures: reportedStatus.failures.map((failure) => ({
        ...failure,
        cause: reclassifyFailure(failure, reproduction),
      })),
    };
    const realFailures = listRealFailures(status);
    if (realFailures.length === 0) return endWithoutPatch(run, messages.formatDiagnoses(status));

    const loop = await createAmendLoop(target, {
      task: loadPrompt("pull-request/fix-ci"),
      sections: buildFailureSections(realFailures, reproduction),
      output: implementerAnswerSchema,
      reviewWork: createRegressionCheck(run, reproduction),
    });
    const notes = [messages.formatFailedChecks(status), messages.formatReproduction(reproduction)];
    const { summary } = await publishWork(target, {
      loop,
      initialOutcome: await loop.runUntilVerified(),
      preparePublication: async () => ({ notes }),
    });
    return summary;
  },
};

async function endWithoutPatch(run: Run, reason: SafeMarkdown): Promise<SafeMarkdown> {
  await run.postNotice("no-patch", messages.formatNoPatchNeeded(reason));
  return messages.ENDED_WITHOUT_PATCH;
}

function buildFailureSections(failures: Diagnosis[], { reports, broken: regressions }: Reproduction): string[] {
  const maxLogLength = Math.floor(MAX_TOTAL_LOG_LENGTH / failures.length);
  return [
    "# The failed checks",
    ...failures.map(({ name, conclusion, output }) =>
      wrapUntrustedText("CI", `${name}: ${conclusion}\n\n${truncateMiddle(output, maxLogLength)}`),
    ),
    `# On a clean checkout of the head: ${formatCount(reports.length, "command")} failed`,
    ...reports.map(({ command, output }) => wrapUntrustedText("checks", `$ ${command}\n${output}`)),
    ...(regressions.length > 0 ? [wrapUntrustedText("tests that must pass", regressions.join("\n"))] : []),
  ];
}

/** Verification tolerates what failed before the change. This check rejects the work while any regression fails. */
function createRegressionCheck(run: Run, { broken: regressions }: Reproduction) {
  let attemptCount = 0;
  return async ({ verification }: VerifiedWork, key: string): Promise<string | undefined> => {
    const listRegressions = (report: CommandReport) =>
      listFailureNames(report).filter((name) => regressions.includes(name));
    const reports = verification.stages.flatMap(({ report }) =>
      report && listRegressions(report).length > 0 ? [report] : [],
    );
    const failingTests = reports.flatMap(listRegressions);
    if (failingTests.length === 0) return undefined;
    attemptCount++;
    if (await run.step(`${key}/at-limit`, z.boolean(), async () => attemptCount >= run.settings.rounds)) {
      await failUntilResumed(run, key, async () => messages.formatStillFailing(failingTests));
      attemptCount = 0;
    }
    return `${STILL_FAILING_PROMPT}\n\n${wrapUntrustedText("checks", `${failingTests.join("\n")}\n\n${reports.map(({ output }) => output).join("\n")}`)}`;
  };
}
