import { z } from "zod";
import { wrapUntrustedText } from "../../agent/prompts.ts";
import type { ProposalDraft } from "../../approvals/propose.ts";
import { AgentWorkspace } from "../../coding/agent-workspace.ts";
import type { CodingContext } from "../../coding/context.ts";
import { proposeOnce } from "../../coding/propose-change.ts";
import type { CodingRequest } from "../../coding/request.ts";
import { createSteerableHost } from "../../coding/steering.ts";
import { buildTaskPrompt } from "../../coding/task-prompt.ts";
import { joinMarkdown, type SafeMarkdown } from "../../lib/safe-markdown.ts";
import * as messages from "./messages.ts";
import { type Deadlock, evaluateReviewRounds, rebuttalSchema } from "./review-rounds.ts";
import { type ApprovedSpec, createIssueSpecStore, formatSpec, specSchema, validateSpec } from "./spec.ts";
import { getWaitingLabel, STAGE_LABELS } from "./stages.ts";

const MAX_LISTED_OBJECTIONS = 10;

const SPEC_STEERED_PROMPT =
  "A maintainer has requested changes to the spec. Make those changes, keep the rest as it is, and answer with the whole spec.";
const SPEC_OBJECTIONS_PROMPT =
  "A reviewer objects to your spec. Check each objection against the code and the request. Answer with the whole spec, corrected for each valid objection. For any other, give your reasons in `rebuttal`: a maintainer will read both sides.";

const analysisSchema = z.object({ spec: specSchema, rebuttal: rebuttalSchema });

const objectionsSchema = z.array(
  z.object({
    title: z.string().describe("The defect, in one short line."),
    explanation: z.string().describe("Markdown: what would go wrong if the spec were built as written, and the fix."),
  }),
);

type Analysis = z.infer<typeof analysisSchema>;
type Objections = z.infer<typeof objectionsSchema>;

interface ReviewedSpec extends Analysis {
  roundCount: number;
  objections: Objections;
  deadlock: Deadlock | undefined;
}

export interface SpecRejection {
  /** The result of the run. */
  rejectionSummary: SafeMarkdown;
}

/** Writes, reviews and proposes a spec until a maintainer decides. `consent` describes the effect of an approval. */
export async function obtainApprovedSpec(
  context: CodingContext,
  request: CodingRequest,
  consent: SafeMarkdown,
): Promise<ApprovedSpec | SpecRejection> {
  const { run, services } = context;
  const issueNumber = request.item?.pin.number;
  const task = await run.step("spec/briefing", z.string(), () => buildTaskPrompt(context, request));
  const agentWorkspace = new AgentWorkspace(context, { name: "spec", skipSetup: true });
  const specLoop = new SpecLoop(agentWorkspace, task);
  for (let revision = 1; ; revision++) {
    const reviewedSpec = await specLoop.runUntilReviewed(revision === 1 ? task : SPEC_STEERED_PROMPT);
    const key = `spec/proposal-${revision}`;
    const { outcome, by, results, summary } = await proposeOnce(agentWorkspace, {
      key,
      draft: draftSpecProposal(reviewedSpec, issueNumber, consent),
      label: getWaitingLabel(reviewedSpec.deadlock !== undefined),
    });
    if (outcome === "revised") continue;
    if (outcome === "rejected" || results[0]?.status !== "done") return { rejectionSummary: summary };

    const approvedSpec = { spec: reviewedSpec.spec, by };
    if (issueNumber !== undefined) {
      const store = createIssueSpecStore(services.redis, run.record.repoId, issueNumber);
      await run.step(`${key}/kept`, z.void(), () => store.set(approvedSpec));
    }
    return approvedSpec;
  }
}

/** Alternates between the analyst and the spec reviewer. Each iteration is a step of the run. */
class SpecLoop {
  readonly #agentWorkspace: AgentWorkspace;
  readonly #task: string;
  #iterationCount = 0;

  constructor(agentWorkspace: AgentWorkspace, task: string) {
    this.#agentWorkspace = agentWorkspace;
    this.#task = task;
  }

  /** The first call passes the task. A later call revises the same spec, and restarts the round count. */
  async runUntilReviewed(initialMessage: string): Promise<ReviewedSpec> {
    const rounds: Objections[] = [];
    let message = initialMessage;
    let previous: { text: string; objections: Objections } | undefined;
    for (;;) {
      const key = `spec/turn-${++this.#iterationCount}`;
      const analysis = await this.#writeSpec(key, message);
      const text = formatSpec(analysis.spec);
      // An unchanged spec reuses the previous review.
      const objections = previous?.text === text ? previous.objections : await this.#reviewSpec(`${key}/review`, text);
      previous = { text, objections };
      rounds.push(objections);

      const verdict = evaluateReviewRounds(rounds.map((round) => round.map(({ title }) => ({ path: "", title }))));
      if (verdict !== "revise") {
        const deadlock = verdict === "agreed" ? undefined : verdict;
        return { ...analysis, objections, roundCount: rounds.length, deadlock };
      }
      message = `${SPEC_OBJECTIONS_PROMPT}\n\n${wrapUntrustedText("review", formatObjections(objections))}`;
    }
  }

  #writeSpec(key: string, message: string): Promise<Analysis> {
    const { context, name } = this.#agentWorkspace;
    const { run } = context;
    return run.step(key, analysisSchema, async () => {
      await run.setStageLabel(STAGE_LABELS.planning);
      await run.reportStatus(messages.formatWritingSpec(this.#iterationCount));
      const role = { name: "analyst", output: analysisSchema };
      const analyst = this.#agentWorkspace.createReader(role, createSteerableHost(run, name));
      return analyst.ask(key, message, ({ spec }) => validateSpec(spec));
    });
  }

  #reviewSpec(key: string, specText: string): Promise<Objections> {
    const { run } = this.#agentWorkspace.context;
    return run.step(key, objectionsSchema, async () => {
      await run.setStageLabel(STAGE_LABELS.planning);
      await run.reportStatus(messages.formatReviewingSpec(this.#iterationCount));
      const role = { name: "spec-reviewer", output: z.object({ objections: objectionsSchema }) };
      const reviewer = this.#agentWorkspace.createReader(role, run.createAgentHost(key));
      const message = `${this.#task}\n\n# The spec\n\n${wrapUntrustedText("spec", specText)}`;
      return (await reviewer.ask("review", message)).objections;
    });
  }
}

const formatObjections = (objections: Objections) =>
  joinMarkdown(objections.map((objection) => messages.formatObjection(objection)));

function draftSpecProposal(
  { spec, deadlock, objections, rebuttal, roundCount }: ReviewedSpec,
  issueNumber: number | undefined,
  consent: SafeMarkdown,
): ProposalDraft {
  const reviewSummary = deadlock
    ? messages.formatDeadlock(deadlock, [
        formatObjections(objections.slice(0, MAX_LISTED_OBJECTIONS)),
        messages.formatRebuttal("analyst", rebuttal),
      ])
    : messages.formatSpecAccepted(roundCount, spec.tier);
  return {
    title: issueNumber === undefined ? "Spec" : `Spec for #${issueNumber}`,
    actions: [{ kind: "consent", markdown: consent }],
    evidence: joinMarkdown([formatSpec(spec), reviewSummary]),
  };
}
