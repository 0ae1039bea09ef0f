import { z } from "zod";
import { wrapUntrustedText } from "../../agent/prompts.ts";
import { AgentWorkspace } from "../../coding/agent-workspace.ts";
import { formatPatch } from "../../coding/diffs.ts";
import type { CommitBundle } from "../../git/change-set.ts";
import { computeDiff } from "../../git/diff.ts";
import type { GitMirror } from "../../git/mirror.ts";
import { continueRebase, importCommits, type RebaseState, rebaseStateSchema, startRebase } from "../../git/rebase.ts";
import { SUBMODULE_MODE } from "../../git/trees.ts";
import { listMergedPullRequests } from "../../github/pull-requests.ts";
import type { SafeMarkdown } from "../../lib/safe-markdown.ts";
import { redactSecrets } from "../../lib/secrets.ts";
import { catchUserError, UserError } from "../../lib/user-error.ts";
import { truncateMiddle } from "../../markdown/truncate.ts";
import * as messages from "./messages.ts";
import { getBotCommitter } from "./push.ts";
import { buildPullRequestPrompt, type PullRequestTarget } from "./target.ts";

const MAX_CONFLICT_PROMPT_LENGTH = 30_000;
const RESOLVE_CONFLICT_PROMPT = "Resolve the conflict described below.";

const resolutionSchema = z.object({
  summary: z.string().describe("For the maintainer, in a few sentences: each side's intent, and what you kept."),
});
const conflictStepSchema = resolutionSchema.extend({ rebase: rebaseStateSchema });

type ConflictedRebase = Required<RebaseState>;

/** Returns the rebased commits, and one note per conflict with its resolution. */
export async function rebaseCommits(
  target: PullRequestTarget,
): Promise<{ commits: CommitBundle; notes: SafeMarkdown[] }> {
  const { run, mirror } = target.context;
  const notes: SafeMarkdown[] = [];
  let rebase = await run.step("rebase", rebaseStateSchema, () =>
    startRebase(mirror, {
      head: target.pull.head,
      onto: target.baseTip,
      committer: getBotCommitter(run.client),
      listMerges: (commit) => listMergedPullRequests(run.client, commit),
    }),
  );
  while (rebase.conflict) {
    const { conflict } = rebase;
    const conflictedRebase = { ...rebase, conflict };
    const resolution = await run.step(`conflict/${conflict.commit}`, conflictStepSchema, () =>
      resolveConflict(target, conflictedRebase),
    );
    notes.push(messages.formatConflictNote(conflict, resolution.summary));
    rebase = resolution.rebase;
  }
  return { commits: rebase.commits, notes };
}

async function resolveConflict(target: PullRequestTarget, rebase: ConflictedRebase) {
  const { context, forkPoint } = target;
  const { run, mirror } = context;
  const { conflict, commits } = rebase;
  await run.reportStatus(messages.formatResolvingConflict(conflict.commit));
  await importCommits(mirror, commits);
  const agentWorkspace = new AgentWorkspace(
    { ...context, base: { ...context.base, commit: commits.head, extraCommits: [forkPoint, conflict.commit] } },
    // Setup could fail, because a package manifest may contain conflict markers.
    { name: `conflict-${conflict.commit}`, initialChange: conflict.change, skipSetup: true },
  );
  const sections = [await buildConflictPrompt(mirror, conflict)];
  const task = await buildPullRequestPrompt(target, { task: RESOLVE_CONFLICT_PROMPT, sections });
  const resolver = agentWorkspace.createWriter({ name: "conflict-resolver", output: resolutionSchema });
  const applyResolution = async () => continueRebase(mirror, rebase, await agentWorkspace.captureChange());
  const { summary } = await resolver.ask("conflict", task, async () => {
    const error = await catchUserError(applyResolution);
    return error ? [error.message] : [];
  });
  return { summary, rebase: await applyResolution() };
}

async function buildConflictPrompt(
  mirror: GitMirror,
  { commit, paths }: ConflictedRebase["conflict"],
): Promise<string> {
  const [logEntry] = await mirror.listCommits(commit, { limit: 1 });
  const files = logEntry?.parents[0] ? await computeDiff(mirror, logEntry.parents[0], commit) : [];
  const conflictedFiles = files.filter(({ path, oldPath }) => paths.includes(path) || paths.includes(oldPath));
  // An agent can edit only files, so a conflicting submodule pointer would always resolve to the base's value.
  const submodulePaths = conflictedFiles.filter(({ mode }) => mode === SUBMODULE_MODE).map(({ path }) => path);
  if (submodulePaths.length > 0) throw new UserError(messages.formatSubmoduleConflict(submodulePaths));
  const commitMessage = redactSecrets(logEntry?.message ?? "");
  const text = [`Files in conflict:\n${paths.join("\n")}`, commitMessage, formatPatch(conflictedFiles)].join("\n\n");
  return `# The commit being replayed, ${commit}\n\n${wrapUntrustedText("commit", truncateMiddle(text, MAX_CONFLICT_PROMPT_LENGTH))}`;
}
