import { z } from "zod";
import type { ModelClient } from "../agent/model-client.ts";
import type { ProposeDependencies } from "../approvals/propose.ts";
import type { Run } from "../engine/run.ts";
import type { GitMirror } from "../git/mirror.ts";
import type { GitMirrorCache } from "../git/mirror-cache.ts";
import { readDefaultBranch } from "../github/contents.ts";
import type { GitHub } from "../github/github.ts";
import type { SandboxProvider } from "../sandbox/sandbox.ts";
import { type RelayDependencies, requireReachableRelay } from "./codex/relay.ts";
import type { Environment } from "./project/environment.ts";

/** The dependencies for running agents in sandboxes and proposing their changes. */
export interface CodingDependencies extends ProposeDependencies, RelayDependencies {
  github: GitHub;
  mirrors: GitMirrorCache;
  models: ModelClient;
  sandboxes: SandboxProvider;
}

/** The commit that a change starts from. */
interface BaseCommit {
  commit: string;
  /** Only snapshots of the default branch's setup are trusted, and so shared with other runs. */
  isDefaultBranch: boolean;
  /** Additional commits to fetch into the sandbox, each with `depth` commits of history. */
  extraCommits?: readonly string[];
  depth?: number;
  /** In a rebase, the pull request's head. Secrets in it are already pushed, so they do not block the change. */
  publishedCommit?: string;
}

/** A run and the commit that it works on. For another commit, copy the context with another `base`. */
export interface CodingContext {
  run: Run;
  mirror: GitMirror;
  services: CodingDependencies;
  base: BaseCommit;
  /** An environment on trial, which replaces the detected one. */
  environment?: Environment;
}

const branchTipSchema = z.object({ branch: z.string(), commit: z.string() });

/**
 * Creates a context at the default branch's tip, as of the first execution of step `key`. Every coding run calls this
 * first, so an unusable configuration fails before any model call.
 */
export async function createDefaultBranchContext(
  services: CodingDependencies,
  run: Run,
  key: string,
): Promise<{ context: CodingContext; branch: string }> {
  if (run.settings.engine === "codex" && run.record.queue === "coding") requireReachableRelay(services);
  const mirror = services.mirrors.getMirror(run.client.remote);
  const { branch, commit } = await run.step(key, branchTipSchema, async () => {
    await services.sandboxes.checkAvailability();
    const branch = await readDefaultBranch(run.client);
    return { branch, commit: await mirror.fetchBranch(branch) };
  });
  return { branch, context: { run, services, mirror, base: { commit, isDefaultBranch: true } } };
}
