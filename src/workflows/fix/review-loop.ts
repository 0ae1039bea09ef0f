import type { z } from "zod";
import { wrapUntrustedText } from "../../agent/prompts.ts";
import type { CodingContext } from "../../coding/context.ts";
import { implementerAnswerSchema, type VerifiedWork } from "../../coding/implementer.ts";
import { isPrivateRepo } from "../../github/contents.ts";
import type { SafeMarkdown } from "../../lib/safe-markdown.ts";
import { type Review, reviewChange, reviewSchema } from "./change-review.ts";
import * as messages from "./messages.ts";
import type { Plan } from "./plan.ts";
import { formatConclusion, listObjections, type ReviewConclusion } from "./review-conclusion.ts";
import { evaluateReviewRounds, rebuttalSchema } from "./review-rounds.ts";

const OBJECTIONS_PROMPT =
  "Reviewers object to your change. They can be wrong, so check each objection against the code. Fix the valid ones, with a test where one fits. For any other, leave the code alone and give your evidence in `rebuttal`: a maintainer will read both sides. Keep `summary` about the whole change, not about this review. It is public, as are your comments and test names, so describe no security finding in them.";

export const answerWithRebuttalSchema = implementerAnswerSchema.extend({ rebuttal: rebuttalSchema });

type WorkWithRebuttal = VerifiedWork<z.infer<typeof answerWithRebuttalSchema>>;

/** The loop between the implementer and its reviewers. A replay repeats the same calls, which rebuilds its state. */
export class ReviewLoop {
  readonly #context: CodingContext;
  readonly #plan: Plan;
  readonly #task: string;
  /** The rounds since the last conclusion. */
  #rounds: { tree: string; review: Review }[] = [];
  #conclusion: ReviewConclusion | undefined;

  constructor(context: CodingContext, plan: Plan, task: string) {
    this.#context = context;
    this.#plan = plan;
    this.#task = task;
  }

  get isDeadlocked(): boolean {
    return this.#conclusion?.deadlock !== undefined;
  }

  /** Returns a message with objections for the implementer, or undefined if `work` is ready to be proposed. */
  async reviewWork(work: WorkWithRebuttal, key: string): Promise<string | undefined> {
    const previousRound = this.#rounds.at(-1);
    const { tree } = work.change;
    // An unchanged tree reuses the previous review.
    const lastReview = previousRound?.tree === tree ? previousRound.review : await this.#runReviewStep(work, key);
    this.#rounds.push({ tree, review: lastReview });

    const objectionsByRound = this.#rounds.map(({ review }) => listObjections(review));
    const verdict = evaluateReviewRounds(objectionsByRound);
    if (verdict === "revise") {
      const objections = messages.formatFindingList(listObjections(lastReview));
      return `${OBJECTIONS_PROMPT}\n\n${wrapUntrustedText("review", objections)}`;
    }
    this.#conclusion = {
      plan: this.#plan,
      lastReview,
      roundCount: objectionsByRound.length,
      deadlock: verdict === "agreed" ? undefined : verdict,
      rebuttal: work.answer.rebuttal,
      hasSecurityObjection: objectionsByRound.flat().some(({ security }) => security),
    };
    this.#rounds = [];
    return undefined;
  }

  /** Returns the review section of the proposal and the pull request. Call it inside a step. */
  async buildNotes(key: string): Promise<SafeMarkdown[]> {
    if (!this.#conclusion) return [];
    const { run } = this.#context;
    const { lastReview, rebuttal, deadlock, hasSecurityObjection } = this.#conclusion;
    const isSensitive = hasSecurityObjection || lastReview.findings.some(({ security }) => security);
    const isWithheld = isSensitive && !(await isPrivateRepo(run.client));
    if (isWithheld && deadlock) {
      await run.postNotice(`${key}/rebuttal`, messages.formatRebuttal("implementer", rebuttal), "private");
    }
    return [formatConclusion(this.#conclusion, isWithheld ? { runId: run.id } : undefined)];
  }

  #runReviewStep(work: WorkWithRebuttal, key: string): Promise<Review> {
    const context = this.#context;
    const { run } = context;
    // The tier never decreases between the reviews of a run.
    const tier = (this.#rounds.at(-1)?.review ?? this.#conclusion?.lastReview ?? this.#plan).tier;
    return run.step(key, reviewSchema, async () => {
      const review = await reviewChange({ ...this.#plan, tier, context, key, task: this.#task, work });
      const securityFindings = review.findings.filter(({ security }) => security);
      if (securityFindings.length > 0 && !(await isPrivateRepo(run.client))) {
        await run.postNotice(key, messages.formatSecurityFindings(securityFindings), "private");
      }
      if (review.findings.length > 0) await run.saveArtifact(key, messages.formatFindingList(review.findings));
      return review;
    });
  }
}
