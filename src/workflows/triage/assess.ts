import { z } from "zod";
import type { ModelClient } from "../../agent/model-client.ts";
import type { CodingDependencies } from "../../coding/context.ts";
import type { Run } from "../../engine/run.ts";
import { type Cluster, clusterSchema } from "./cluster/cluster.ts";
import { readCluster } from "./cluster/read.ts";
import { resolveRestrictions, type TriageInput } from "./input.ts";
import type { Restrictions } from "./job-spec/restrictions.ts";
import { MAX_TRIAGE_ITEMS } from "./job-spec/schema.ts";
import { getJudgedClusterKey, type JudgeContext, judgeCluster, type TriageRound } from "./judging/judge.ts";
import { createCodeTools } from "./judging/tools.ts";
import * as messages from "./messages.ts";
import { applyClosePolicy, type Decision } from "./policy/close-policy.ts";
import { screenCandidates } from "./screening/screen.ts";
import { createRepositorySource, type SourceDependencies } from "./source/repository.ts";

export type AssessDependencies = SourceDependencies & CodingDependencies & { models: ModelClient };

export const createJudgeContext = (dependencies: AssessDependencies, run: Run): JudgeContext => ({
  models: dependencies.models,
  source: createRepositorySource(dependencies, run.client),
  codeTools: createCodeTools(dependencies, run),
});

/** `cluster` and `decisions` contain no security-sensitive item, so text derived from them may be posted. */
export interface Assessment {
  cluster: Cluster;
  restrictions: Restrictions;
  decisions: Decision[];
  excludedNumbers: number[];
}

/** Reads the cluster, judges it and applies the close policy. Every round rereads it, since days may have passed. */
export async function assessCluster(
  dependencies: AssessDependencies,
  run: Run,
  input: TriageInput,
  triageRound: TriageRound,
): Promise<Assessment> {
  const { job } = input;
  const { round } = triageRound;
  await run.reportStatus(messages.formatRoundStatus(round));
  const context = createJudgeContext(dependencies, run);
  const { numbers, matches } = await collectItems(context, run, input);
  const inputCluster = await run.step(`cluster/${round}`, clusterSchema, () =>
    readCluster(dependencies, run.client, numbers, matches),
  );
  await run.saveArtifact(`input ${round}`, JSON.stringify({ ...input, cluster: inputCluster }, null, 2));

  const judgedKey = getJudgedClusterKey(round);
  const {
    cluster,
    judgments,
    setAside: excludedNumbers,
  } = await run.step(judgedKey.name, judgedKey.schema, () =>
    judgeCluster(context, run, { ...triageRound, cluster: inputCluster, job }),
  );
  if (excludedNumbers.length > 0) {
    const notice = messages.formatExclusionNotice(run.client.url, excludedNumbers);
    await run.postNotice(`set-aside/${excludedNumbers}`, notice, "private");
  }

  const restrictions = resolveRestrictions(input, cluster.subjects);
  const decisions = applyClosePolicy(cluster, judgments, restrictions, job?.canonical);
  await run.saveArtifact(
    `verdicts ${round}`,
    JSON.stringify({ verdicts: decisions.map(serializeDecision), setAside: excludedNumbers }, null, 2),
  );
  return { cluster, restrictions, decisions, excludedNumbers };
}

/** The format of the `verdicts` artifact. */
const serializeDecision = ({ judgment, close, keepOpenReason, question }: Decision) => ({
  ...judgment,
  closing: close && {
    reason: close.reason,
    survivor: close.canonical?.number,
    commit: close.commit,
    whenMerged: close.whenMerged,
  },
  refusal: keepOpenReason,
  question,
});

const collectedItemsSchema = z.union([
  z.object({ numbers: z.array(z.number()), matches: clusterSchema.shape.matches }),
  // The result of this step in a run that started before screening existed.
  z.array(z.number()).transform((numbers) => ({ numbers, matches: undefined })),
]);

/** Adds the open items that the screen matches with `around` as subjects, and the closed ones as possible targets. */
async function collectItems(
  context: JudgeContext,
  run: Run,
  { numbers, around }: TriageInput,
): Promise<z.infer<typeof collectedItemsSchema>> {
  if (around === undefined) return { numbers };
  const collected = await run.step("gather", collectedItemsSchema, async () => {
    const candidates = await screenCandidates({ ...context, host: run.createAgentHost("screen") }, around);
    const matched = candidates.filter(({ isMatch }) => isMatch).map(({ item }) => item);
    const openNumbers = matched.filter(({ state }) => state === "OPEN").map(({ number }) => number);
    const matchedNumbers = matched.flatMap(({ number, duplicateOf }) => [number, duplicateOf ?? number]);
    return {
      numbers: [...new Set([...numbers, ...openNumbers])].slice(0, MAX_TRIAGE_ITEMS),
      matches: [{ number: around, candidates: [...new Set(matchedNumbers)].filter((number) => number !== around) }],
    };
  });
  await run.lockItems(collected.numbers);
  return collected;
}
