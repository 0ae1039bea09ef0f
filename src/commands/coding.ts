import type { CodingDependencies } from "../coding/context.ts";
import { readCodingRequest, summarizeRequest } from "../coding/request.ts";
import { TIERS } from "../coding/tiers.ts";
import { isActive } from "../engine/record.ts";
import { readBranchHead } from "../github/contents.ts";
import { redactSecrets } from "../lib/secrets.ts";
import { UserError } from "../lib/user-error.ts";
import { askWorkflow } from "../workflows/fix/ask.ts";
import { auditWorkflow } from "../workflows/fix/audit.ts";
import { findActivePlanRun, planWorkflow } from "../workflows/fix/plan.ts";
import { fixWorkflow } from "../workflows/fix/workflow.ts";
import { addLessonLearning } from "../workflows/lessons/learning.ts";
import { amendWorkflow } from "../workflows/pull-request/amend.ts";
import { extractOption, extractTextOption, rejectLeadingOption } from "./arguments.ts";
import { type Command, type CommandContext, isSameOrigin, requireThread, startRun } from "./command.ts";
import * as messages from "./messages.ts";
import { buildPullRequestRun } from "./pull-request.ts";

export const fixCommand: Command<CodingDependencies> = {
  name: "fix",
  usage: `[--tier ${TIERS.join("|")}] [--base BRANCH] [TEXT]`,
  summary: "Write and test a change, then propose it as a new pull request or as a commit on this pull request",
  role: "write",
  allowsLabel: true,
  workflows: [addLessonLearning(fixWorkflow), addLessonLearning(amendWorkflow)],
  async handle(context) {
    const { client, origin, thread } = context;
    const { value: tier, rest } = extractOption(context.args, "tier", TIERS);
    const { value: baseBranch, rest: text } = extractTextOption(rest, "base");
    rejectLeadingOption(text, ["tier", "base"]);
    const hasText = text.trim() !== "";
    if (thread?.isPull) {
      if (tier) throw new UserError(messages.TIER_ON_PULL_REQUEST);
      if (baseBranch) throw new UserError(messages.BASE_ON_PULL_REQUEST);
      if (!hasText) throw new UserError(messages.AMEND_TEXT_REQUIRED);
      return startRun(context, amendWorkflow, await buildPullRequestRun(context, "Change"));
    }
    if (!hasText && !thread) throw new UserError(messages.FIX_TASK_REQUIRED);
    if (baseBranch && !(await readBranchHead(client, baseBranch)))
      throw new UserError(messages.formatMissingBase(baseBranch));
    if (!hasText && !baseBranch) await assertNoActiveFix(context);
    await assertNoPendingSpec(context);
    const input = { ...(await readCodingRequest(client, origin, thread?.number, text)), tier, baseBranch };
    const issue = input.item?.pin;
    const title = issue ? `Fix for #${issue.number}: ${issue.title}` : `Fix: ${summarizeRequest(input)}`;
    return startRun(context, fixWorkflow, { input, title, items: thread ? [thread.number] : [] });
  },
};

export const planCommand: Command<CodingDependencies> = {
  name: "plan",
  usage: "[TEXT]",
  summary: "Write a spec for this issue, for a later `/claw fix` to follow",
  role: "triage",
  allowsLabel: true,
  workflows: [addLessonLearning(planWorkflow)],
  async handle(context) {
    const { client, origin, args } = context;
    const { number, isPull } = requireThread(context);
    if (isPull) throw new UserError(messages.PLAN_ON_PULL_REQUEST);
    await assertNoPendingSpec(context);
    const input = await readCodingRequest(client, origin, number, args);
    const title = `Plan for #${number}: ${input.item?.pin.title}`;
    return startRun(context, planWorkflow, { input, title, items: [number] });
  },
};

export const askCommand: Command<CodingDependencies> = {
  name: "ask",
  usage: "TEXT",
  summary: "Answer a question about the code, without changing it",
  role: "triage",
  workflows: [askWorkflow],
  async handle(context) {
    const { client, origin, thread, args } = context;
    if (!args.trim()) throw new UserError(messages.QUESTION_REQUIRED);
    const pullNumber = thread?.isPull ? thread.number : undefined;
    const input = { ...(await readCodingRequest(client, origin, thread?.number, args)), pullNumber };
    return startRun(context, askWorkflow, { input, title: `Question: ${summarizeRequest(input)}` });
  },
};

export const auditCommand: Command<CodingDependencies> = {
  name: "audit",
  usage: "[TEXT]",
  summary: "Review the design and security of the whole codebase, without changing it",
  role: "triage",
  workflows: [auditWorkflow],
  handle: (context) =>
    startRun(context, auditWorkflow, { input: { focus: redactSecrets(context.args.trim()) }, title: "Audit" }),
};

/** A comment and a label often arrive together, and would otherwise start two runs for the same fix. */
async function assertNoActiveFix({ services, client, thread, origin }: CommandContext<CodingDependencies>) {
  const runs = thread ? await services.runs.list({ repoId: client.repo.id, number: thread.number }) : [];
  const activeRun = runs.find((run) => run.workflow === fixWorkflow.name && isActive(run));
  if (!activeRun || isSameOrigin(activeRun.origin, origin)) return;
  throw new UserError(messages.formatFixInProgress(activeRun.id));
}

/** An issue has at most one spec, and implementation must not start while that spec is undecided. */
async function assertNoPendingSpec({ services, client, thread, origin }: CommandContext<CodingDependencies>) {
  const planRun = thread && (await findActivePlanRun(services, client.repo.id, thread.number));
  if (!planRun || planRun.isApproved || isSameOrigin(planRun.origin, origin)) return;
  throw new UserError(messages.formatPlanInProgress(planRun.id));
}
