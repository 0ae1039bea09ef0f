// Each command here can be redelivered after a crash. It records its target in the run's state on the first delivery,
// so that a redelivery completes the same operation and affects nothing newer.
import { z } from "zod";
import { getStoppedKey, stopRun } from "../approvals/decisions.ts";
import { endProposal, type LifecycleDependencies } from "../approvals/lifecycle.ts";
import { formatStoppedBy } from "../approvals/messages.ts";
import { isActive, type RunRecord } from "../engine/record.ts";
import { defineStateKey, type RunStateStore, type StateKey } from "../engine/state-store.ts";
import { redactSecrets } from "../lib/secrets.ts";
import { UserError } from "../lib/user-error.ts";
import { type Command, getDecisionSource } from "./command.ts";
import * as messages from "./messages.ts";
import { type RunLookupDependencies, requireSingleRun, resolveTargetRuns } from "./target-runs.ts";
import { trackWithdrawals } from "./withdrawal.ts";

const steerTargetSchema = z.object({ question: z.string().optional(), pendingIds: z.array(z.string()) });

const getResumeCountKey = (source: string) => defineStateKey(`resumed/${source}`, z.number());
const getSteerTargetKey = (source: string) => defineStateKey(`steers/${source}`, steerTargetSchema);

export const stopCommand = trackWithdrawals<LifecycleDependencies>({
  name: "stop",
  usage: "[RUN]",
  summary: "Stop the runs on this thread and cancel their proposals. The work is kept",
  role: "write",
  async handle(context) {
    const { services, source } = context;
    const decisionSource = getDecisionSource(context);
    const key = getStoppedKey(source);
    let hasStopped = false;
    for (const run of (await resolveTargetRuns(context)).runs) {
      const stateStore = services.runs.getStateStore(run.id);
      if (isActive(run)) await stateStore.set(key, true);
      else if (!(await stateStore.has(key.name))) continue;
      await stopRun(services, run.id, formatStoppedBy(decisionSource.by), decisionSource);
      hasStopped = true;
    }
    return hasStopped ? undefined : messages.NOTHING_RUNNING;
  },
});

export const resumeCommand: Command<RunLookupDependencies> = {
  name: "resume",
  usage: "[RUN]",
  summary: "Continue a stopped, failed or over-budget run",
  role: "write",
  async handle(context) {
    const { services, origin, source } = context;
    const { runs } = await resolveTargetRuns(context);
    const key = getResumeCountKey(source);
    const isTargetByIndex = await Promise.all(runs.map(({ id }) => services.runs.getStateStore(id).has(key.name)));
    const run = runs[isTargetByIndex.indexOf(true)] ?? selectRunToResume(runs);
    const resumeCount = await getOrSetValue(services.runs.getStateStore(run.id), key, run.resumes);
    if (resumeCount === run.resumes) await services.runs.resume(run.id, messages.formatResumedBy(origin.actor));
    return undefined;
  },
};

export const steerCommand: Command<LifecycleDependencies> = {
  name: "steer",
  usage: "[RUN] TEXT",
  summary: "Give a running agent instructions, answer its question, or request a revised proposal",
  role: "write",
  async handle(context) {
    const { services, source } = context;
    const { runs, rest } = await resolveTargetRuns(context);
    const text = redactSecrets(rest);
    if (!text) throw new UserError(messages.STEER_TEXT_REQUIRED);
    const activeRuns = runs.filter(isActive);
    const haltedRuns = runs.slice(0, 1).filter(({ state }) => state !== "done");
    const run = requireSingleRun(activeRuns.length > 0 ? activeRuns : haltedRuns, "steer");
    const approved = (await services.proposals.listByRun(run.id)).find(({ status }) => status === "approved");
    if (approved) throw new UserError(messages.formatAlreadyApproved(approved.id));

    // Store the text first: the run revises any proposal that it creates later, and existing ones are ended below.
    await services.runs.steer(run.id, source, text);
    const proposals = await services.proposals.listByRun(run.id);
    const stateStore = services.runs.getStateStore(run.id);
    const { question, pendingIds } = await getOrSetValue(stateStore, getSteerTargetKey(source), {
      question: run.wait?.on === "answer" ? run.wait.key : undefined,
      pendingIds: proposals.filter(({ status }) => status === "pending").map(({ id }) => id),
    });
    if (question) await services.runs.sendSignal(run.id, question, text);
    for (const id of pendingIds) {
      await endProposal(services, id, { status: "revised", reason: text, decisionSource: getDecisionSource(context) });
    }
    return isActive(run) ? undefined : messages.STEER_SAVED;
  },
};

/** Returns the newest stopped or failed run. Skips the children of such a run, because a parent resumes its children. */
function selectRunToResume(runs: RunRecord[]): RunRecord {
  const haltedRuns = runs.filter(({ state }) => state === "stopped" || state === "failed");
  const run = haltedRuns.find(({ parentId }) => !haltedRuns.some(({ id }) => id === parentId));
  if (!run) throw new UserError(messages.NOTHING_TO_RESUME);
  return run;
}

/** Stores `value` if `key` is unset, and returns the stored value. */
async function getOrSetValue<T>(stateStore: RunStateStore, key: StateKey<T>, value: NoInfer<T>): Promise<T> {
  await stateStore.setOnce(key, value);
  return (await stateStore.get(key)) ?? value;
}
