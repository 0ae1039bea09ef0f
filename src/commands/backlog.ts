import { isActive } from "../engine/record.ts";
import { UserError } from "../lib/user-error.ts";
import { formatSweepInProgress, SWEEP_USAGE } from "../workflows/sweep/messages.ts";
import { sweepPageWorkflow } from "../workflows/sweep/page-workflow.ts";
import { createSweepRequest, type SweepInput, sweepWorkflow } from "../workflows/sweep/workflow.ts";
import { similarWorkflow } from "../workflows/triage/similar.ts";
import { sweepIssueWorkflow } from "../workflows/verify/sweep/issue-workflow.ts";
import { SWEEP_TITLE } from "../workflows/verify/sweep/messages.ts";
import { fixedSweepWorkflow } from "../workflows/verify/sweep/workflow.ts";
import { extractFlag, findFirstItemNumber, splitFirstLine } from "./arguments.ts";
import { type Command, isSameOrigin, requireThread, type StartDependencies, startRun } from "./command.ts";

/** An unknown option, or a known one without its dashes. */
const MISTYPED_OPTION = /^(?:[-–—]+\w|(?:low|label|limit|fixed)\b)/i;
/** A label with spaces is quoted. */
const LABEL_OPTION = /(?<=^|\s)(?:--?|[–—]-?)label(?:=|[ \t]+)(?:["'`“‘](.+?)["'`”’](?!\w)|([^\s–—-]\S*))/i;
const LIMIT_OPTION = /(?<=^|\s)(?:--?|[–—]-?)limit(?:=|[ \t]+)([1-9]\d{0,8})(?=\.?(?:\s|$))/i;

export const similarCommand: Command<StartDependencies<typeof similarWorkflow>> = {
  name: "similar",
  usage: "[#N]",
  summary: "List likely duplicates of this issue or pull request",
  role: "triage",
  allowsLabel: true,
  workflows: [similarWorkflow],
  async handle(context) {
    const number = findFirstItemNumber(context.args, context.client.repo.fullName) ?? requireThread(context).number;
    return startRun(context, similarWorkflow, { title: `Find items similar to #${number}`, input: { number } });
  },
};

export const sweepCommand: Command<
  StartDependencies<typeof sweepWorkflow> & StartDependencies<typeof fixedSweepWorkflow>
> = {
  name: "sweep",
  usage: "[--label NAME] [--limit N] [--fixed|--low-signal]",
  summary: "Check every open item for duplicates, or look for fixed issues or low-signal pull requests",
  role: "triage",
  allowsLabel: true,
  workflows: [sweepWorkflow, sweepPageWorkflow, fixedSweepWorkflow, sweepIssueWorkflow],
  async handle(context) {
    const [line = ""] = context.args.split("\n", 1);
    const { isPresent: isFixedSweep, rest } = extractFlag(line, "fixed");
    const input = parseSweepInput(rest);
    if (isFixedSweep && input.isLowSignal) throw new UserError(SWEEP_USAGE);
    const workflow = isFixedSweep ? fixedSweepWorkflow : sweepWorkflow;
    // Two concurrent sweeps would each pay for the same model calls.
    const equalSweep = (await context.services.runs.listUnfinalized()).find(
      (run) =>
        run.repoId === context.client.repo.id &&
        run.workflow === workflow.name &&
        isActive(run) &&
        !isSameOrigin(run.origin, context.origin) &&
        JSON.stringify(workflow.input.parse(run.input)) === JSON.stringify(workflow.input.parse(input)),
    );
    if (equalSweep) throw new UserError(formatSweepInProgress(equalSweep.id));
    if (isFixedSweep) return startRun(context, fixedSweepWorkflow, { title: SWEEP_TITLE, input });
    return startRun(context, sweepWorkflow, createSweepRequest(input));
  },
};

function parseSweepInput(line: string): SweepInput {
  const [, quotedLabel, plainLabel] = LABEL_OPTION.exec(line) ?? [];
  const [, limit] = LIMIT_OPTION.exec(line) ?? [];
  const { isPresent: isLowSignal, rest } = extractFlag(
    line.replace(LABEL_OPTION, "").replace(LIMIT_OPTION, ""),
    "low-signal",
  );
  // Ignoring a mistyped option would start a larger sweep than the user requested.
  if (splitFirstLine(rest).some((word) => MISTYPED_OPTION.test(word))) throw new UserError(SWEEP_USAGE);
  return { isLowSignal, label: quotedLabel ?? plainLabel, limit: limit ? Number(limit) : undefined };
}
