import { z } from "zod";
import { getTargetNumber } from "../../approvals/actions/index.ts";
import { type ProposeDependencies, proposeActions, proposeWithoutRevision } from "../../approvals/propose.ts";
import type { Run } from "../../engine/run.ts";
import { defineStateKey } from "../../engine/state-store.ts";
import type { Workflow } from "../../engine/workflow.ts";
import { safeMarkdownSchema } from "../../lib/safe-markdown.ts";
import * as messages from "./messages.ts";
import { buildPage, type Page, pageSchema } from "./pages.ts";
import { type Comparison, comparisonSchema } from "./pipeline/comparisons.ts";
import { decideComparisons } from "./pipeline/sweep.ts";
import { createSweepContext, type RunContextDependencies } from "./run-context.ts";

/** The result of a sweep, in the state of the sweep's run. */
export const REVIEW_KEY = defineStateKey(
  "review",
  z.object({
    summary: safeMarkdownSchema,
    pages: z.array(pageSchema),
    openItemPages: z.array(safeMarkdownSchema),
    comparisons: z.array(comparisonSchema),
    usage: safeMarkdownSchema,
  }),
);

const inputSchema = z.object({ sweepId: z.string(), index: z.number() });
const pageStateSchema = z.object({
  page: pageSchema,
  comparisons: z.array(comparisonSchema),
  usage: safeMarkdownSchema,
});

type PageDependencies = RunContextDependencies & ProposeDependencies;

/** Proposes one page of a sweep. Each page has its own run, so that pages can be decided in any order. */
export const sweepPageWorkflow: Workflow<z.infer<typeof inputSchema>, PageDependencies> = {
  name: "sweep-page",
  queue: "triage",
  input: inputSchema,
  async run(run, { sweepId, index }, dependencies) {
    const initial = await run.step("page", pageStateSchema, async () => {
      const review = await dependencies.runs.getStateStore(sweepId).get(REVIEW_KEY);
      const page = review?.pages[index];
      if (!page) throw new Error(`Run ${sweepId} has no page at index ${index}.`);
      const numbers = page.actions.map(getTargetNumber);
      const comparisons = review.comparisons.filter(({ number }) => numbers.includes(number));
      return { page, comparisons, usage: messages.formatSweepUsage(review.usage) };
    });
    // Only a page of duplicates has comparisons that the model can judge again.
    if (initial.comparisons.length === 0) {
      return (await proposeWithoutRevision(dependencies, run, "closes/1", { ...initial.page, usage: initial.usage }))
        .summary;
    }
    for (let round = 1, { page } = initial; ; round++) {
      const usage = round === 1 ? initial.usage : undefined;
      const decision = await proposeActions(dependencies, run, `closes/${round}`, { ...page, usage });
      if (decision.outcome !== "revised") return decision.summary;
      const key = `revision/${round}`;
      page = await run.step(key, pageSchema, () => revisePage(dependencies, run, key, initial.comparisons));
      if (page.actions.length === 0) {
        await run.postNotice(key, messages.NOTHING_LEFT_AFTER_REVISION);
        return messages.NOTHING_LEFT_AFTER_REVISION;
      }
    }
  },
};

/** Judges the page's items again. The model receives the maintainer's instructions as the run's steering messages. */
async function revisePage(
  dependencies: PageDependencies,
  run: Run,
  key: string,
  comparisons: Comparison[],
): Promise<Page> {
  const context = await createSweepContext(dependencies, run, key);
  const closes = (await decideComparisons(context, comparisons)).decisions.filter(({ close }) => close);
  return buildPage(messages.formatPageTitle(closes.length, 0, 1), closes);
}
