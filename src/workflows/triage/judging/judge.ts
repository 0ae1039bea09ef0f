import { z } from "zod";
import { Conversation } from "../../../agent/conversation.ts";
import type { ModelClient } from "../../../agent/model-client.ts";
import { loadPrompt } from "../../../agent/prompts.ts";
import type { Tool } from "../../../agent/tool.ts";
import type { Run } from "../../../engine/run.ts";
import { defineStateKey } from "../../../engine/state-store.ts";
import { type Cluster, type ClusterItem, clusterSchema } from "../cluster/cluster.ts";
import type { JobSpec } from "../job-spec/schema.ts";
import { addReleaseFacts, refreshConflictStatus, type TriageSource } from "../source/source.ts";
import { answerSchema, isClosingVerdict, type Judgment, judgmentSchema } from "./answer.ts";
import { TriageContext } from "./context.ts";
import { buildTaskPrompt, splitIntoBatches } from "./task-prompt.ts";
import { createBacklogTools } from "./tools.ts";
import { listAnswerErrors, sanitizeJudgments } from "./validate.ts";

export const TRIAGER_ROLE = "triager";

const judgedClusterSchema = z.object({
  /** Includes the items that the model fetched, and omits the excluded ones. */
  cluster: clusterSchema,
  /** One for each open subject. A fetched item that gets one becomes a subject. */
  judgments: z.array(judgmentSchema),
  /** The subjects that are excluded as security-sensitive. */
  setAside: z.array(z.number()),
});

export type JudgedCluster = z.infer<typeof judgedClusterSchema>;

export const getJudgedClusterKey = (round: number) => defineStateKey(`judged/${round}`, judgedClusterSchema);

export interface JudgeContext {
  models: ModelClient;
  source: TriageSource;
  /** The tools that read the default branch, if there is a repository. */
  codeTools: Tool[];
}

/** The part of a run that persists the progress of `judgeCluster`. */
export type Checkpoints = Pick<Run, "step" | "load" | "save" | "saveArtifact" | "createAgentHost">;

/** The state that a triage round inherits from the previous one. */
export interface TriageRound {
  /** One-based. */
  round: number;
  /** The judgments that a maintainer asked to revise. */
  previousJudgments: Judgment[];
  /** Carried over, because the model might not flag these items as security-sensitive a second time. */
  excludedNumbers: number[];
}

interface JudgeRequest extends TriageRound {
  cluster: Cluster;
  job: JobSpec | undefined;
}

/** Asks the model for a judgment on each open subject, and replaces any judgment that fails validation. */
export async function judgeCluster(
  { models, source, codeTools }: JudgeContext,
  run: Checkpoints,
  request: JudgeRequest,
): Promise<JudgedCluster> {
  const { job, round, previousJudgments } = request;
  const contextTokens = models.getContextTokens("triager");
  const securityOverrides = job?.security_override_refs ?? [];
  const isLowSignalReview = job?.triage_policy === "low_signal_prs";
  const { subjects, matches = [] } = request.cluster;
  const comparedNumbers = [...subjects, ...matches.flatMap(({ candidates }) => candidates)];
  const inputCluster = await addReleaseFacts(source, request.cluster, comparedNumbers);
  const context = await TriageContext.open(source, run, round, inputCluster, securityOverrides);
  context.exclude(request.excludedNumbers);
  const tools = [...createBacklogTools(source, context), ...codeTools];

  let batchCount = 0;
  const judgeBatch = (batch: ClusterItem[], earlierJudgments: Judgment[]) => {
    const key = `${round}.${++batchCount}`;
    const assignment = {
      items: batch,
      repoName: source.repoName,
      securityOverrides,
      isLowSignalReview,
      acceptsFetchedItems: !job,
    };
    return run.step(`batch/${key}`, z.array(judgmentSchema), async () => {
      const task = buildTaskPrompt({
        cluster: context.sources.cluster,
        batch,
        job,
        earlierJudgments,
        previousJudgments,
        contextTokens,
      });
      await run.saveArtifact(`prompt ${key}`, `${loadPrompt(TRIAGER_ROLE)}\n\n${task}`);
      const role = { name: TRIAGER_ROLE, output: answerSchema, tools };
      const conversation = new Conversation(models, run.createAgentHost(`${TRIAGER_ROLE}/${key}`), role);
      const answer = await conversation.ask("task", task, ({ items }, { isLastAttempt }) =>
        isLastAttempt ? [] : listAnswerErrors(items, context.sources, assignment),
      );
      await run.saveArtifact(`result ${key}`, JSON.stringify(answer, null, 2));
      return sanitizeJudgments(answer.items, context.sources, assignment);
    });
  };

  /** Stops at the first `security_sensitive` verdict, because all earlier batches must then be judged again. */
  const judgeAllBatches = async () => {
    const judgments: Judgment[] = [];
    for (const batch of splitIntoBatches(context.sources.cluster, contextTokens)) {
      judgments.push(...(await judgeBatch(batch, judgments)));
      if (judgments.some(isSecurityVerdict)) break;
    }
    return judgments;
  };

  let judgments = await judgeAllBatches();
  while (judgments.some(isSecurityVerdict)) {
    // Model text is posted, so the other items are rejudged in a new conversation that excludes the flagged ones.
    context.exclude(judgments.filter(isSecurityVerdict).map(({ number }) => number));
    judgments = await judgeAllBatches();
  }
  const { cluster, excluded } = context.sources;
  const targets = judgments.flatMap(({ verdict, target }) => (isClosingVerdict(verdict) && target) || []);
  const judgmentsByNumber = new Map(judgments.map((judgment) => [judgment.number, judgment]));
  const judgedCluster = { ...cluster, subjects: [...new Set([...cluster.subjects, ...judgmentsByNumber.keys()])] };
  return {
    cluster: await addReleaseFacts(source, await refreshConflictStatus(source, judgedCluster, targets), targets),
    judgments: [...judgmentsByNumber.values()],
    setAside: subjects.filter((number) => excluded.includes(number)),
  };
}

const isSecurityVerdict = ({ verdict }: Judgment) => verdict === "security_sensitive";
