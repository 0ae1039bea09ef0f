import { formatBulletList } from "../lib/format.ts";
import { joinMarkdown, markdown, type SafeMarkdown } from "../lib/safe-markdown.ts";
import { escapeText, formatCode } from "../markdown/sanitize.ts";
import type { StoredJournalEntry } from "./journal.ts";
import { isActive, type RunRecord, type RunState, type Wait } from "./record.ts";

const MAX_PROGRESS_LINES = 10;
const MAX_TITLE_LENGTH = 120;

export const STATE_ICONS = {
  queued: "⏳",
  running: "⚙️",
  waiting: "✋",
  done: "✅",
  failed: "❌",
  stopped: "⏹️",
} as const satisfies Record<RunState, string>;

const WAIT_SUBJECTS = {
  proposal: "a decision on its proposal",
  answer: "an answer",
  event: "an event on GitHub",
} as const satisfies Record<Wait["on"], string>;

export const QUEUED = markdown`Queued.`;
export const RUNNING = markdown`Working.`;
export const STOPPED = markdown`Stopped.`;
export const RETRYING = markdown`Retrying after an error.`;
export const WAITING_FOR_WORKER = markdown`Waiting for a worker.`;
export const WAITING_FOR_ANSWER = markdown`Waiting for an answer.`;
export const WAITING_FOR_ITEM_LOCKS = markdown`Waiting for another run on the same items.`;
export const RETRIES_EXHAUSTED = markdown`Every attempt failed with an unexpected error. The operator's log has the cause.`;

export const formatQuestion = (question: SafeMarkdown): SafeMarkdown =>
  markdown`${question}\n\nAnswer with \`/claw steer\` and your reply.`;

export const formatRunFailed = (runId: string, reason: SafeMarkdown): SafeMarkdown =>
  markdown`**Claw could not finish.** ${reason}\n\nComment ${formatCode(`/claw resume ${runId}`)} to continue from the last completed step.`;

export const formatRunTimedOut = (runId: string, { on }: Wait): SafeMarkdown =>
  markdown`Run ${formatCode(runId)} stopped: it timed out waiting for ${WAIT_SUBJECTS[on]}. Comment ${formatCode(`/claw resume ${runId}`)} to continue.`;

export const formatUnsupportedWorkflow = ({ workflow, workflowVersion }: RunRecord): SafeMarkdown =>
  markdown`This version of Claw cannot continue a ${formatCode(workflow)} run of version ${workflowVersion}. Ask the operator to upgrade every worker.`;

export const formatDailyBudgetExceeded = (limit: SafeMarkdown): SafeMarkdown =>
  markdown`This repository has used its daily budget of ${limit}. The budget resets at midnight UTC. To continue sooner, raise \`budget.day\` in \`.github/claw.yml\`.`;

export const formatRunBudgetExceeded = (limit: SafeMarkdown): SafeMarkdown =>
  markdown`This run has used its budget of ${limit}.`;

export const formatRunHeadline = ({ state, title, id }: RunRecord): SafeMarkdown =>
  markdown`${STATE_ICONS[state]} **${escapeText(title, MAX_TITLE_LENGTH)}** · ${state} · ${formatCode(id)}`;

/** Returns the body of the run's status comment and of its Telegram card. */
export function formatRunStatus(run: RunRecord, journal: StoredJournalEntry[]): SafeMarkdown {
  // Proposal entries are keyed by `proposalId`, so that each proposal has one line with its latest status.
  const progressLines = new Map<string, SafeMarkdown>();
  for (const entry of journal) {
    if (entry.type === "status") progressLines.set(entry.id, entry.markdown);
    if (entry.type === "proposal") progressLines.set(entry.proposalId, entry.markdown);
  }
  return joinMarkdown([
    formatRunHeadline(run),
    formatBulletList([...progressLines.values()].slice(-MAX_PROGRESS_LINES)),
    run.state !== "running" && run.summary,
    isActive(run) && markdown`\`/claw stop\` ends this run.`,
  ]);
}
