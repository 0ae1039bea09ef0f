// Verifies one issue, and posts nothing about the result:
//
//   1. Select the commits that the report describes.           reported-versions.ts
//   2. The reproducer writes a reproduction.                   reproducer.ts
//   3. The harness runs it, and bisects. No model is called.   verdict.ts, bisect.ts, probe-runner.ts
import { z } from "zod";
import type { CodingContext } from "../../coding/context.ts";
import { formatItemUnavailable } from "../../coding/messages.ts";
import { type BugReproduction, createReproductionStore } from "../../coding/reproduction.ts";
import { codingRequestSchema } from "../../coding/request.ts";
import { readItems } from "../../github/items.ts";
import { isSecuritySensitive } from "../../github/security.ts";
import { UserError } from "../../lib/user-error.ts";
import { readCommitFacts } from "./commit-facts.ts";
import { listEarlierReleases, listFirstParents, listVersionTags } from "./history.ts";
import * as messages from "./messages.ts";
import { ProbeRunner } from "./probe-runner.ts";
import { type Measurement, measurementSchema, type VerificationReport } from "./report.ts";
import { findReportedVersions, type ReportedVersions, reportedVersionsSchema } from "./reported-versions.ts";
import { reproducerAnswerSchema, writeReproduction } from "./reproducer.ts";
import { computeVerdict } from "./verdict.ts";

export const issueRequestSchema = codingRequestSchema.required({ item: true });
export type IssueRequest = z.infer<typeof issueRequestSchema>;

/** Returns undefined if the issue is security-sensitive. */
async function readVersionsUnlessSensitive(context: CodingContext, { item, text }: IssueRequest) {
  const { number } = item.pin;
  const issue = (await readItems(context.run.client, [number])).get(number);
  if (!issue) throw new UserError(formatItemUnavailable(number));
  return isSecuritySensitive(issue) ? undefined : findReportedVersions(context, issue, text);
}

async function measureReproduction(
  context: CodingContext,
  probeRunner: ProbeRunner,
  reproduction: BugReproduction,
  [firstVersion, ...otherVersions]: ReportedVersions,
): Promise<Measurement> {
  const { run, mirror, base } = context;
  await run.reportStatus(messages.RUNNING_REPRODUCTION);
  for (const { commit } of [base, firstVersion]) await mirror.fetchCommit(commit);
  const probes: Measurement["probes"] = [];
  const verdict = await computeVerdict(
    {
      async probeCommit(commit, attempt, counterpart) {
        const result = await probeRunner.probeCommit(reproduction, commit, attempt, counterpart);
        probes.push({ ...result, commit });
        return result.status;
      },
      async listFirstParents(oldCommit, newCommit) {
        const commits = await listFirstParents(mirror, oldCommit, newCommit);
        if (commits.length > 1) await run.reportStatus(messages.formatBisectingStatus(commits.length));
        return commits;
      },
      listEarlierReleases: async (commit) => listEarlierReleases(mirror, await listVersionTags(mirror), commit),
    },
    { reportedCommits: [firstVersion.commit, ...otherVersions.map(({ commit }) => commit)], tip: base.commit },
  );
  const boundary = "boundary" in verdict ? verdict.boundary : undefined;
  const commitFacts = boundary && (await readCommitFacts(context, boundary.newCommit));
  return { verdict, tip: base.commit, probes, commitFacts };
}

/** Stores a confirmed reproduction for `/claw fix`. Any other result deletes the one from an earlier run. */
async function storeReproduction({ services, run }: CodingContext, number: number, report: VerificationReport) {
  const store = createReproductionStore(services.redis, run.record.repoId, number);
  if (report.type === "measured" && (report.verdict.type === "fixed" || report.verdict.type === "reproduced")) {
    await store.set({ reproduction: report.reproduction, isFixed: report.verdict.type === "fixed" });
  } else await store.delete();
}

async function buildReport(context: CodingContext, request: IssueRequest): Promise<VerificationReport> {
  const { run } = context;
  const versions = await run.step("versions", reportedVersionsSchema.optional(), () =>
    readVersionsUnlessSensitive(context, request),
  );
  if (!versions) return { type: "sensitive" };

  await using probeRunner = new ProbeRunner(context);
  const { reproduction, summary, question, isSecuritySensitive } = await run.step(
    "answer",
    reproducerAnswerSchema,
    async () => {
      await run.reportStatus(messages.WRITING_REPRODUCTION);
      return writeReproduction(context, probeRunner, request, versions);
    },
  );
  if (isSecuritySensitive) return { type: "sensitive" };
  if (!reproduction) return { type: "no-reproduction", summary };
  await run.saveArtifact("reproduction.json", JSON.stringify(reproduction, null, 2));
  const measurement = await run.step("measurement", measurementSchema, () =>
    measureReproduction(context, probeRunner, reproduction, versions),
  );
  return { type: "measured", ...measurement, reproduction, versions, summary, question };
}

export async function investigateIssue(context: CodingContext, request: IssueRequest): Promise<VerificationReport> {
  const report = await buildReport(context, request);
  await context.run.step("stored", z.unknown(), () => storeReproduction(context, request.item.pin.number, report));
  return report;
}
