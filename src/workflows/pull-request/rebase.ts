import { z } from "zod";
import { AgentWorkspace } from "../../coding/agent-workspace.ts";
import type { CodingContext, CodingDependencies } from "../../coding/context.ts";
import { formatProblemsForModel, ImplementationLoop } from "../../coding/implementation-loop.ts";
import { type ImplementerAnswer, implementerAnswerSchema } from "../../coding/implementer.ts";
import { selectImplementer } from "../../coding/select-implementer.ts";
import { computeVerdict } from "../../coding/verification/verdict.ts";
import { verifiedChangeSchema, verifyChange } from "../../coding/verification/verify.ts";
import type { Workflow } from "../../engine/workflow.ts";
import { computeChange } from "../../git/changes.ts";
import { importCommits } from "../../git/rebase.ts";
import * as messages from "./messages.ts";
import { publishWork } from "./publish.ts";
import { rebaseCommits } from "./rebase-commits.ts";
import { buildPullRequestPrompt, loadPushableTarget, type PullRequestInput, pullRequestInputSchema } from "./target.ts";

const REBASED_PROMPT =
  "This pull request has been rebased. In the checkout, `HEAD` is the new base, and the uncommitted changes are the whole pull request: keep them. Your own edits become one more commit after its commits, so make them as small as you can, and let your title and summary describe them alone.";
const FAILING_CHECKS_PROMPT =
  "The rebased branch fails the checks shown above. Most likely the base has changed something that the pull request relies on, in lines that did not conflict. Adapt the pull request to it, without weakening any check.";

/** Used when the implementer does not run. If the formatter changes files, this becomes the message of that commit. */
const DEFAULT_ANSWER: ImplementerAnswer = {
  title: "Format the rebased changes",
  summary: "Rebased on the tip of the base branch.",
  question: null,
};

/** Rebases a pull request onto its base branch. The host creates the commits; agents only edit files. */
export const rebaseWorkflow: Workflow<PullRequestInput, CodingDependencies> = {
  name: "rebase",
  queue: "coding",
  input: pullRequestInputSchema,
  async run(run, input, services) {
    const target = await loadPushableTarget(services, run, input);
    const { number, pull, baseTip, forkPoint, trustedCommit } = target;
    if (forkPoint === baseTip) return messages.formatUpToDate(number, pull.baseBranch);

    const { commits, notes } = await rebaseCommits(target);
    const context: CodingContext = {
      ...target.context,
      base: { commit: baseTip, isDefaultBranch: baseTip === trustedCommit, publishedCommit: pull.head },
    };
    const { mirror } = context;
    await importCommits(mirror, commits);
    if ((await mirror.resolveTree(commits.head)) === (await mirror.resolveTree(baseTip))) {
      return messages.formatAlreadyInBase(number, pull.baseBranch);
    }

    const verifiedChange = await run.step("proof", verifiedChangeSchema, async () => {
      await run.reportStatus(messages.VERIFYING_REBASE);
      return verifyChange(context, await computeChange(mirror, baseTip, commits.head));
    });
    const { change, verification } = verifiedChange;
    const isFailing = computeVerdict(verification) === "failing";

    // The implementer runs only if verification fails or a maintainer steers.
    const task = await run.step("briefing", z.string(), () => {
      const sections = isFailing ? [formatProblemsForModel(verification)] : [];
      return buildPullRequestPrompt(target, { task: REBASED_PROMPT, sections });
    });
    const loop = new ImplementationLoop(new AgentWorkspace(context, { name: "rebased", initialChange: change }), {
      implementer: selectImplementer(),
      task,
      output: implementerAnswerSchema,
    });
    const { summary } = await publishWork(target, {
      loop,
      initialOutcome: isFailing
        ? await loop.runUntilVerified(FAILING_CHECKS_PROMPT)
        : { ...verifiedChange, answer: DEFAULT_ANSWER },
      preparePublication: async () => ({ rebasedCommits: commits, notes }),
    });
    return summary;
  },
};
