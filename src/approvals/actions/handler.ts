import type { PairStore } from "../../backlog/pair-store.ts";
import type { RunStore } from "../../engine/run-store.ts";
import type { RunStateStore } from "../../engine/state-store.ts";
import type { GitMirror } from "../../git/mirror.ts";
import type { GitMirrorCache } from "../../git/mirror-cache.ts";
import type { RepoClient } from "../../github/client.ts";
import type { GitHub } from "../../github/github.ts";
import type { SafeMarkdown } from "../../lib/safe-markdown.ts";
import type { Action, Outcome } from "./schemas.ts";

export interface ActionDependencies {
  github: GitHub;
  runs: RunStore;
  pairs: PairStore;
  mirrors: GitMirrorCache;
}

export interface ActionContext {
  dependencies: ActionDependencies;
  proposal: { id: string; runId: string; createdAt: number; actions: Action[]; outcomes: Record<string, Outcome> };
  approver: string;
  /** The account id that `approver` must resolve to. */
  approverId: number | undefined;
  /** An unguarded client with the permissions that the action's handler declares. */
  client: RepoClient;
  /** The outcome of the preceding action. Defined only for a chained action. */
  previousOutcome: Outcome | undefined;
}

export interface WriteContext extends ActionContext {
  /** Identifies this action of this proposal in the marker of anything that it posts. */
  markerKey: string;
  /** Throws if the approval is no longer valid or another worker holds the lock. Call it between writes. */
  assertAuthorized(): Promise<void>;
}

export type ActionResult = Pick<Outcome, "markdown" | "number" | "sha">;

export type ActionVerdict =
  | { type: "apply" }
  /** No write is needed, usually because an earlier attempt made it. */
  | { type: "complete"; result: ActionResult }
  | { type: "skip"; markdown: SafeMarkdown; cause?: string | undefined }
  | { type: "wait"; markdown: SafeMarkdown; recheckMs?: number }
  /** A maintainer must read `markdown` and then approve `updatedAction`. */
  | { type: "hold"; markdown: SafeMarkdown; updatedAction: Action };

/** Implements one kind of action for the gate: read the facts, evaluate them, apply. */
export interface ActionHandler<A extends Action, Facts> {
  /** Whether the installation token needs `contents` write permission. */
  writesContents?: boolean;
  /** Whether it also needs `workflows` write permission for `action`. Called only before `applyAction`. */
  needsWorkflowsPermission?(action: A, context: ActionContext): Promise<boolean>;
  /** The number of write requests. The rate limit must have capacity for all of them before the first is sent. */
  writeCount: number;
  /** Returns one line, such as "Close #15 as a duplicate of #12". */
  formatAction(action: A): SafeMarkdown;
  /** Returns the items that the action changes or depends on. The first is its target, which `except #N` matches. */
  listItemNumbers(action: A): number[];
  /** Returns the item whose merge or checks the action waits for. Such an approval is valid for 90 days. */
  getAwaitedItem?(action: A): number | undefined;
  /** Returns the pull request that must still be at `head`. A push to it ends the proposal. */
  getRequiredHead?(action: A): { number: number; head: string };
  /** Reads the current facts for a batch. The result has the order of `actions`. */
  readFacts(actions: A[], context: ActionContext): Promise<Facts[]>;
  /** Must be a pure function. */
  evaluateAction(action: A, facts: Facts): ActionVerdict;
  /** Must be idempotent: it can be interrupted after any write and called again. */
  applyAction(action: A, facts: Facts, context: WriteContext): Promise<ActionResult>;
  createUndoAction?(action: A): Action;
}

/** `Outcome.cause` if the base or target of a change has changed, so that proposing the same change again would fail. */
export const OUTDATED_CAUSE = "outdated";

export const APPLY_VERDICT: ActionVerdict = { type: "apply" };

export const completeAction = (result: ActionResult): ActionVerdict => ({ type: "complete", result });

export const skipAction = (markdown: SafeMarkdown, cause?: string): ActionVerdict => ({
  type: "skip",
  markdown,
  cause,
});

export const getRunState = ({ dependencies, proposal }: ActionContext): RunStateStore =>
  dependencies.runs.getStateStore(proposal.runId);

export const getGitMirror = ({ dependencies, client }: ActionContext): GitMirror =>
  dependencies.mirrors.getMirror(client.remote);
