// The dashboard's sentences. Headings and labels are in the templates. All are plain text, which `html` escapes.
import { formatCount, formatDuration } from "../../lib/format.ts";

export const NOT_FOUND = {
  title: "Not found",
  text: "This page does not exist. Runs and proposals are deleted after the retention period.",
};
export const LINK_EXPIRED = {
  title: "This link has expired",
  text: "A proposal's link works until the proposal expires, or is rejected, revised or stopped.",
};

export const WRONG_PASSWORD = "Incorrect password.";
export const formatTooManyAttempts = (waitMs: number) => `Too many attempts. Try again in ${formatDuration(waitMs)}.`;

export const NO_PENDING_PROPOSALS = "No proposals are waiting for approval.";
export const NO_OPEN_PROPOSALS = "There are no open proposals.";
export const NO_RUNS = "There are no runs.";
export const NO_ACTIVE_RUNS = "No runs are in progress.";
export const NO_ENDED_RUNS = "No runs have ended recently.";
export const EMPTY_LEDGER = "The ledger is empty.";
export const NO_MATCHES = "Nothing matches this search.";
export const PAGE_OUT_OF_RANGE = "This page is past the end of the list.";

export const STALE_PAGE = "Claw is not responding, so this page may be out of date. It updates when Claw is back.";
export const NOTHING_DONE = "Nothing was done. The proposal was approved, but none of its actions was applied.";
export const SELECTION_HINT = "Untick an item to leave it open";

export const formatUnpricedUsage = (tokens: string) =>
  `The dollar figures omit ${tokens} of models that CLAW_PRICES does not list.`;

export const formatFailingServices = (labels: string[]) => `Failing: ${labels.join(", ")}.`;

export const formatBlockedWork = (counts: { runCount: number; approvalCount: number; jobCount: number }) =>
  `Held up: ${formatCount(counts.runCount, "run")}, ${formatCount(counts.approvalCount, "approved proposal")} and ${formatCount(counts.jobCount, "queued job")}.`;
