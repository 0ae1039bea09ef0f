import type { DecisionSource } from "../approvals/proposal.ts";
import type { Origin } from "../engine/record.ts";
import type { RunRequest, RunStore } from "../engine/run-store.ts";
import type { Workflow } from "../engine/workflow.ts";
import type { RepoClient } from "../github/client.ts";
import { hasHoldLabel } from "../github/labels.ts";
import type { Thread } from "../github/repo.ts";
import type { Role } from "../github/roles.ts";
import type { SafeMarkdown } from "../lib/safe-markdown.ts";
import { UserError } from "../lib/user-error.ts";
import * as messages from "./messages.ts";

type CommandThread = Thread & { author: string; labels: string[] };

/** A command as a channel received it. The shape is the same for every channel. */
export interface Invocation {
  /** Identifies the comment, label event or message. It is the command's idempotency key. */
  source: string;
  /** The text after `/claw`. */
  text: string;
  origin: Origin;
  /** The account id that `origin.actor` must still resolve to. Set by channels that store a login. */
  accountId?: number | undefined;
  /** The issue or pull request that the command targets. */
  thread?: CommandThread | undefined;
  /** The run whose message the command replies to, if the channel tracks replies. */
  runId?: string | undefined;
  /** Whether the reply goes to a Telegram group that the operator trusts with the repository's private content. */
  isTrustedGroup?: boolean | undefined;
  /** Whether `text` has free text from a chat. A run that it starts posts nothing on `thread`. */
  isPrivate?: boolean | undefined;
}

export interface CommandContext<Dependencies = unknown> extends Invocation {
  /** The text after the command name. */
  args: string;
  role: Role;
  client: RepoClient;
  services: Dependencies;
}

/** The part of a command that the parser, the permission check, help and menus read. */
export interface CommandDefinition {
  name: string;
  /** The argument syntax, as help shows it. */
  usage?: string;
  summary: string;
  /** The minimum role, which the dispatcher checks before it calls the handler. */
  role: Exclude<Role, "none">;
  /** Whether a label can invoke the command. Set it only if every write goes through the approval gate. */
  allowsLabel?: boolean;
}

export interface Command<Dependencies> extends CommandDefinition {
  /** The workflows that the command starts. Workers register them from this list. */
  workflows?: Workflow<unknown, Dependencies>[];
  /** Returns the reply, or undefined if a run's status comment serves as one. Throws `UserError` to reject the command. */
  handle: (context: CommandContext<Dependencies>) => Promise<SafeMarkdown | undefined>;
}

/** The dependencies of a command that starts workflow `W`: the run store, and those of `W`. */
export type StartDependencies<W> =
  W extends Workflow<unknown, infer Dependencies> ? Dependencies & { runs: RunStore } : never;

/** Starts a run that reports on the command's thread or chat. Returns no reply, because the run posts its status. */
export async function startRun<Input, Dependencies extends { runs: RunStore }>(
  { services, client, source, origin, thread, isPrivate }: CommandContext<Dependencies>,
  workflow: Workflow<Input, NoInfer<Dependencies>>,
  request: Pick<RunRequest<Input>, "input" | "title" | "items">,
): Promise<undefined> {
  if (thread && hasHoldLabel(thread.labels)) throw new UserError(messages.formatItemOnHold(thread.number));
  const runThread = thread && !isPrivate ? { number: thread.number, isPull: thread.isPull } : undefined;
  await services.runs.start(client, workflow, { ...request, source, origin, thread: runThread });
}

/** Whether both origins belong to one invocation. A redelivered command uses this to recognize its own run. */
export const isSameOrigin = (left: Origin, right: Origin): boolean =>
  left.at === right.at && left.commentId === right.commentId;

export function requireThread({ thread }: Invocation): CommandThread {
  if (!thread) throw new UserError(messages.THREAD_REQUIRED);
  return thread;
}

export function requirePullRequest({ thread }: Invocation): CommandThread {
  if (!thread?.isPull) throw new UserError(messages.PULL_REQUEST_REQUIRED);
  return thread;
}

/** Throws unless the invocation is a comment or a Telegram message, the only channels that can decide a proposal. */
export function getDecisionSource(invocation: Invocation): DecisionSource {
  const {
    origin: { actor, channel, at },
    source,
    accountId,
    thread,
  } = invocation;
  if (channel !== "comment" && channel !== "telegram") throw new UserError(messages.DECISION_CHANNEL_REQUIRED);
  return {
    by: actor,
    accountId,
    channel,
    source,
    at,
    thread: thread && { number: thread.number, isPull: thread.isPull },
  };
}
