import { z } from "zod";
import { wrapUntrustedText } from "../agent/prompts.ts";
import type { Run } from "../engine/run.ts";
import { type ChangeSet, changeSetSchema } from "../git/change-set.ts";
import type { SafeMarkdown } from "../lib/safe-markdown.ts";
import { UserError } from "../lib/user-error.ts";
import type { AgentWorkspace } from "./agent-workspace.ts";
import { formatPatch, readDiff } from "./diffs.ts";
import type { ImplementationOutcome, Implementer, ImplementerAnswer, VerifiedWork } from "./implementer.ts";
import * as messages from "./messages.ts";
import { hasUnreadSteering, STEERED_PROMPT } from "./steering.ts";
import { describeProblems } from "./verification/messages.ts";
import { computeVerdict, type Verification } from "./verification/verdict.ts";
import { getVerificationKey, type VerifiedChange, verifyChange } from "./verification/verify.ts";

const MAX_MODEL_OUTPUT_LENGTH = 12_000;

const QUESTION_ANSWERED_PROMPT =
  "A maintainer has answered your question, in the message that follows. Continue the task.";
const VERIFICATION_FAILED_PROMPT =
  "The harness checked your change on a clean checkout, and it does not pass. Find the cause and fix it without weakening any check. If it passes for you, look for something that only your sandbox has: an ignored file, or a package that no manifest lists. If the failure is outside the scope of this change, ask the maintainer.";

/**
 * Fails the run and retains its work. Step `key` stores the run's resume count, so the replay after the next `resume`
 * sees a higher count and continues.
 */
export async function failUntilResumed(
  run: Run,
  key: string,
  buildMessage: () => Promise<SafeMarkdown>,
): Promise<void> {
  const { resumes } = run.record;
  const resumeCountAtFailure = await run.step(key, z.number(), async () => resumes);
  if (resumes === resumeCountAtFailure) throw new UserError(await buildMessage());
}

/** The suffix of artifacts that store each follow-up message to the implementer. Lessons are derived from them. */
export const FEEDBACK_ARTIFACT_SUFFIX = ".feedback";

export interface ImplementationLoopOptions<Output extends ImplementerAnswer> {
  implementer: Implementer;
  /** The start of the implementer's first message. */
  task: string;
  output: z.ZodType<Output>;
  /**
   * Reviews each verified change and returns feedback for the implementer, or undefined to accept it. It is called on
   * every replay, so it must store its results in steps under `key`. It must also limit its own round count.
   */
  reviewWork?(work: VerifiedWork<Output>, key: string): Promise<string | undefined>;
}

/** Alternates implementation and verification. Each turn is a step, so a replay resumes at the unfinished turn. */
export class ImplementationLoop<Output extends ImplementerAnswer = ImplementerAnswer> {
  readonly agentWorkspace: AgentWorkspace;
  readonly #options: ImplementationLoopOptions<Output>;
  #turnCount = 0;

  constructor(agentWorkspace: AgentWorkspace, options: ImplementationLoopOptions<Output>) {
    this.agentWorkspace = agentWorkspace;
    this.#options = options;
  }

  /** Runs until a change passes or no change is needed. A later call with `feedback` revises the same work. */
  async runUntilVerified(feedback = ""): Promise<ImplementationOutcome<Output>> {
    let message = this.#turnCount === 0 ? `${this.#options.task}\n\n${feedback}`.trim() : feedback;
    let failureCount = 0;
    for (;;) {
      const key = `${this.agentWorkspace.name}/turn-${++this.#turnCount}`;
      const { answer, change } = await this.#runImplementer(key, message);
      if (answer.question?.trim()) {
        message = await this.#askMaintainer(key, answer.question);
        continue;
      }

      const verified = change.pack ? await this.#verifyTurn(key, change) : undefined;
      if (verified && computeVerdict(verified.verification) === "failing") {
        failureCount = await this.#handleFailure(key, failureCount + 1, verified);
        message = `${VERIFICATION_FAILED_PROMPT}\n\n${formatProblemsForModel(verified.verification)}`;
        continue;
      }

      // The formatter can revert the whole change.
      const work = verified?.change.pack ? { ...verified, answer } : undefined;
      const reviewFeedback = work && (await this.#options.reviewWork?.(work, `${key}/review`));
      if (reviewFeedback) message = reviewFeedback;
      else if (await this.#hasUnreadSteering(key)) message = STEERED_PROMPT;
      else return work ?? { answer };
    }
  }

  #runImplementer(key: string, message: string): Promise<{ answer: Output; change: ChangeSet }> {
    const { agentWorkspace } = this;
    const { run } = agentWorkspace.context;
    const { implementer, output } = this.#options;
    return run.step(key, z.object({ answer: output, change: changeSetSchema }), async () => {
      await run.reportStatus(messages.formatImplementingStatus(this.#turnCount));
      if (this.#turnCount > 1) await run.saveArtifact(`${key}${FEEDBACK_ARTIFACT_SUFFIX}`, message);
      const answer = await implementer({ key, message, output, agentWorkspace });
      return { answer, change: await agentWorkspace.loadCheckpoint() };
    });
  }

  /** Suspends the run until `question` is answered, and returns the implementer's next message. */
  async #askMaintainer(key: string, question: string): Promise<string> {
    // A `steer` counts as the answer only after the run suspends, so close the sandbox before posting the question.
    await this.agentWorkspace.close();
    if (await this.#hasUnreadSteering(key)) return STEERED_PROMPT;
    await this.agentWorkspace.context.run.askQuestion(key, messages.formatQuestion(question));
    // The answer is delivered as steering, which reviewers also read and which compaction retains.
    return QUESTION_ANSWERED_PROMPT;
  }

  #verifyTurn(key: string, change: ChangeSet): Promise<VerifiedChange> {
    const { context } = this.agentWorkspace;
    const { name, schema } = getVerificationKey(key);
    return context.run.step(name, schema, async () => {
      await context.run.reportStatus(messages.formatVerifyingStatus(this.#turnCount));
      const verified = await verifyChange(context, change);
      if (verified.change.tree !== change.tree) await this.agentWorkspace.replaceChange(verified.change);
      await context.run.saveArtifact(`${key}.patch`, formatPatch(await readDiff(context.mirror, verified.change)));
      return verified;
    });
  }

  /** Returns the new failure count. At the `rounds` limit the run fails, and `resume` resets the count to 0. */
  async #handleFailure(key: string, failureCount: number, verified: VerifiedChange): Promise<number> {
    const { run, mirror } = this.agentWorkspace.context;
    const canRetry = await run.step(`${key}/may-retry`, z.boolean(), async () => failureCount < run.settings.rounds);
    if (canRetry) return failureCount;
    await failUntilResumed(run, `${key}/gave-up`, async () =>
      messages.describeFailingWork(verified.verification, await readDiff(mirror, verified.change), failureCount),
    );
    return 0;
  }

  #hasUnreadSteering(key: string): Promise<boolean> {
    const { context, name } = this.agentWorkspace;
    return context.run.step(`${key}/steered`, z.boolean(), () => hasUnreadSteering(context.run, name));
  }
}

export const formatProblemsForModel = (verification: Verification): string =>
  wrapUntrustedText("checks", describeProblems(verification, MAX_MODEL_OUTPUT_LENGTH));
