// Decides what a reproduction proves, from its results on several commits. It has no side effects except the probes.
import { z } from "zod";
import {
  type BisectionDependencies,
  type Boundary,
  bisectCommits,
  type CommitRange,
  type CommitStatus,
} from "./bisect.ts";

/** A bisection of N commits, with its checks, runs the reproduction at most log2(N) plus this many times. */
const EXTRA_RUN_COUNT = 6;

const boundarySchema = z.object({ oldCommit: z.string(), newCommit: z.string(), candidateCount: z.number() });

export const verdictSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("fixed"), boundary: boundarySchema }),
  /** `boundary` is where the bug was introduced. */
  z.object({ type: z.literal("reproduced"), boundary: boundarySchema.optional() }),
  z.object({ type: z.literal("not-reproduced") }),
  /** The reproduction fails only on a branch that the default branch does not contain. */
  z.object({ type: z.literal("other-branch") }),
  z.object({ type: z.literal("flaky"), commit: z.string() }),
  z.object({ type: z.literal("inconclusive"), commit: z.string() }),
]);
export type Verdict = z.infer<typeof verdictSchema>;

export interface VerdictDependencies extends Pick<BisectionDependencies, "listFirstParents"> {
  /** The first call for a commit has `attempt` 1. `counterpart` is the commit whose status a rerun is compared with. */
  probeCommit(sha: string, attempt: number, counterpart?: string): Promise<CommitStatus>;
  /** Lists the commits of the releases that precede `sha`, newest first. */
  listEarlierReleases(sha: string): Promise<string[]>;
}

export interface VerdictInput {
  /** The commits that the report may describe, likeliest first. */
  reportedCommits: [string, ...string[]];
  tip: string;
}

/** Counts the probes, and remembers the first status of each commit. */
class ProbeLog {
  readonly #dependencies: VerdictDependencies;
  readonly #statuses = new Map<string, CommitStatus>();
  readonly #attempts = new Map<string, number>();
  runCount = 0;

  constructor(dependencies: VerdictDependencies) {
    this.#dependencies = dependencies;
  }

  readonly getStatus = async (sha: string): Promise<CommitStatus> => {
    const status = this.#statuses.get(sha) ?? (await this.#probeCommit(sha));
    this.#statuses.set(sha, status);
    return status;
  };

  async findCommit(shas: string[], status: CommitStatus): Promise<string | undefined> {
    for (const sha of shas) if ((await this.getStatus(sha)) === status) return sha;
    return undefined;
  }

  /** Reruns `shas` in order, and returns a `flaky` verdict for the first whose status changes. */
  async findFlakyCommit(shas: string[], range?: CommitRange): Promise<Verdict | undefined> {
    for (const sha of shas) {
      const counterpart = sha === range?.oldCommit ? range.newCommit : range?.oldCommit;
      if ((await this.#probeCommit(sha, counterpart)) !== this.#statuses.get(sha))
        return { type: "flaky", commit: sha };
    }
    return undefined;
  }

  #probeCommit(sha: string, counterpart?: string): Promise<CommitStatus> {
    const attempt = (this.#attempts.get(sha) ?? 0) + 1;
    this.#attempts.set(sha, attempt);
    this.runCount++;
    return this.#dependencies.probeCommit(sha, attempt, counterpart);
  }
}

/** Selects the items at indexes 0, 1, 3, 7 and so on, and the last one. */
const sampleExponentially = <T>(items: T[]): T[] =>
  items.filter((_, index) => Number.isInteger(Math.log2(index + 1)) || index === items.length - 1);

export async function computeVerdict(
  dependencies: VerdictDependencies,
  { reportedCommits, tip }: VerdictInput,
): Promise<Verdict> {
  const { listFirstParents, listEarlierReleases } = dependencies;
  const probes = new ProbeLog(dependencies);
  const bisectRange = (range: CommitRange, oldStatus: "failing" | "passing") =>
    bisectCommits({ listFirstParents, probeCommit: probes.getStatus }, range, oldStatus);

  async function findIntroduction(failingCommit: string | undefined): Promise<Boundary | undefined> {
    const newCommit = failingCommit ?? tip;
    const laterCandidates = failingCommit ? [] : reportedCommits.toReversed();
    const oldCommit =
      (await probes.findCommit(laterCandidates, "passing")) ??
      (await probes.findCommit(sampleExponentially(await listEarlierReleases(newCommit)), "passing"));
    return oldCommit === undefined ? undefined : bisectRange({ oldCommit, newCommit }, "passing");
  }

  /** Reruns both ends. A close follows, so any runs that the bisection left unused also check for flakiness. */
  async function confirmFix(boundary: Boundary, range: CommitRange): Promise<Verdict> {
    const commitCount = (await listFirstParents(range.oldCommit, tip)).length;
    const rerunCount = Math.max(2, Math.floor(Math.log2(commitCount)) + EXTRA_RUN_COUNT - probes.runCount);
    const reruns = [boundary.newCommit, boundary.oldCommit, tip, boundary.oldCommit].slice(0, rerunCount);
    return (await probes.findFlakyCommit(reruns, boundary)) ?? { type: "fixed", boundary };
  }

  const failingCommit = await probes.findCommit(reportedCommits, "failing");
  const tipStatus = await probes.getStatus(tip);
  if (tipStatus === "inconclusive") return { type: "inconclusive", commit: tip };
  if (tipStatus === "failing") {
    const flakyVerdict = await probes.findFlakyCommit([tip]);
    if (flakyVerdict) return flakyVerdict;
    const boundary = await findIntroduction(failingCommit);
    const ends = boundary ? [boundary.newCommit, boundary.oldCommit] : [];
    return (await probes.findFlakyCommit(ends, boundary)) ?? { type: "reproduced", boundary };
  }
  if (failingCommit === undefined) {
    const [reportedCommit] = reportedCommits;
    if ((await probes.getStatus(reportedCommit)) !== "passing") return { type: "inconclusive", commit: reportedCommit };
    return (await probes.findFlakyCommit([reportedCommit, tip])) ?? { type: "not-reproduced" };
  }
  const range = { oldCommit: failingCommit, newCommit: tip };
  const boundary = await bisectRange(range, "failing");
  if (boundary) return confirmFix(boundary, range);
  return (await probes.findFlakyCommit([failingCommit, tip])) ?? { type: "other-branch" };
}
