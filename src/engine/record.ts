import { z } from "zod";
import { threadSchema } from "../github/repo.ts";
import { safeMarkdownSchema } from "../lib/safe-markdown.ts";

export const RUN_ID_PREFIX = "r";

/** The version of a workflow that declares none. */
export const INITIAL_WORKFLOW_VERSION = 1;

const originSchema = z.object({
  /** A GitHub login, or the App's login for a run that Claw starts automatically. */
  actor: z.string(),
  channel: z.enum(["comment", "label", "telegram", "cli", "automatic"]),
  commentId: z.number().optional(),
  chatId: z.number().optional(),
  /** The forum topic of the Telegram group `chatId`. */
  forumTopicId: z.number().optional(),
  /** The time of the command, in epoch milliseconds. */
  at: z.number(),
});

/** The user and the channel that started a run. */
export type Origin = z.infer<typeof originSchema>;

const waitSchema = z.object({
  /** The state key whose value ends the wait. */
  key: z.string(),
  on: z.enum(["proposal", "answer", "event"]),
  /** The deadline, after which the reconciler stops the run. */
  until: z.number().optional(),
  /** The time of the next poll. It is unset when the run waits for a signal. */
  lookAgainAt: z.number().optional(),
});

export type Wait = z.infer<typeof waitSchema>;

export const runStateSchema = z.enum(["queued", "running", "waiting", "done", "failed", "stopped"]);
export type RunState = z.infer<typeof runStateSchema>;

export const runSchema = z.object({
  id: z.string(),
  workflow: z.string(),
  /** The workflow's `version` when the run started. It never changes. */
  workflowVersion: z.number().default(INITIAL_WORKFLOW_VERSION),
  queue: z.enum(["triage", "coding"]),
  input: z.unknown(),
  /** Plain text. */
  title: z.string(),
  repoId: z.number(),
  repoName: z.string(),
  /** The thread that receives the run's comments, which can differ from `items`. */
  thread: threadSchema.optional(),
  origin: originSchema,
  /** The issue and pull request numbers that the run locks while it executes. */
  items: z.array(z.number()),
  /** A background run has lower priority than interactive runs, and no status comment. */
  background: z.boolean(),
  /** A quiet run posts neither its failure nor its first proposal to its thread: its parent reports them. */
  quiet: z.boolean().optional(),
  /** The run that started this one and receives its progress events. Stopping the parent stops this run. */
  parentId: z.string().optional(),
  state: runStateSchema,
  /** The current activity, the reason for waiting, or the result. */
  summary: safeMarkdownSchema,
  wait: waitSchema.optional(),
  /** The `claw:*` label that the thread shows for this run. */
  label: z.string().optional(),
  /** The number of times that the run was resumed. */
  resumes: z.number(),
  createdAt: z.number(),
  updatedAt: z.number(),
});

export type RunRecord = z.infer<typeof runSchema>;

/** The properties of a workflow that are needed to start a run of it. */
export interface WorkflowRef<Input> {
  name: string;
  /**
   * Increment it when the sequence of steps changes. A run keeps the version that it started with in
   * `run.record.workflowVersion`, so the workflow can replay an older run along the older sequence.
   */
  version?: number;
  queue: RunRecord["queue"];
  input: z.ZodType<Input>;
}

/** A run that was started in Telegram and has no `thread` has posted nothing on GitHub. */
export const isPrivateRun = ({ thread, origin }: RunRecord): boolean => !thread && origin.channel === "telegram";

export const isActive = ({ state }: Pick<RunRecord, "state">): boolean =>
  state === "queued" || state === "running" || state === "waiting";
