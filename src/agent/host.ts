import { truncateMiddle } from "../markdown/truncate.ts";

const MAX_ACTIVITY_LINE_LENGTH = 120;
const MAX_ACTIVITY_DETAIL_LENGTH = 4_000;

export interface TokenUsage {
  model: string;
  inputTokens: number;
  /** The part of `inputTokens` that was read from the prompt cache. */
  cachedTokens: number;
  /** The part of `inputTokens` that was written to the prompt cache. */
  cacheWriteTokens?: number;
  outputTokens: number;
}

/** Enforces a budget. The owning run sets the limits and persists the usage across restarts. */
export interface BudgetMeter {
  /** Returns the remaining token count. Throws if no further model call is allowed. */
  check(): Promise<number>;
  record(usage: TokenUsage): Promise<void>;
}

/** A durable, append-only list. An agent that is given an existing transcript resumes after its last entry. */
export interface Transcript {
  read(): Promise<unknown[]>;
  append(...entries: unknown[]): Promise<void>;
}

/** The interface that a run provides to an agent. An error from any method ends the loop and propagates unchanged. */
export interface AgentHost {
  /** Stable across restarts, and unique to this agent in this run. */
  readonly id: string;
  readonly signal: AbortSignal;
  readonly meter: BudgetMeter;
  readonly transcript: Transcript;
  /** Returns all of the run's `steer` messages, oldest first. */
  readSteering(): Promise<string[]>;
  /** Appends an activity entry to the run's journal. */
  logActivity(text: string, detail?: string): Promise<void>;
}

/** Logs the first line of `text`, truncated, and attaches the full text as the detail if it is longer. */
export function reportActivity(host: AgentHost, text: string): Promise<void> {
  const [firstLine = ""] = text.trim().split("\n", 1);
  const line = [...firstLine].slice(0, MAX_ACTIVITY_LINE_LENGTH).join("");
  return host.logActivity(line, line === text ? undefined : truncateMiddle(text, MAX_ACTIVITY_DETAIL_LENGTH));
}
