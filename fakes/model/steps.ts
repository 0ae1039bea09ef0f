import type { Turn } from "./turn.ts";

export type Action =
  | { kind: "call"; name: string; args: unknown }
  | { kind: "text" | "refusal"; text: string }
  | { kind: "fail"; status: number; type: string; code: string; message: string }
  | { kind: "truncate" | "hang" };

/** The model's reply to one request. An array is one reply with several output items. */
export type Step = Action | Action[] | StepFunction;
export type StepFunction = (turn: Turn) => Step | undefined | Promise<Step | undefined>;

/** Omitted arguments get minimal valid values. If `args` is a string, it is sent unchanged, even if invalid. */
export const callTool = (name: string, args: unknown = {}): Action => ({ kind: "call", name, args });
export const callFinish = (answer: unknown = {}): Action => callTool("finish", answer);
export const replyWithText = (text: string): Action => ({ kind: "text", text });
export const replyWithRefusal = (text = "I can't help with that."): Action => ({ kind: "refusal", text });
export const truncateResponse = (): Action => ({ kind: "truncate" });
/** Sends no response until the client aborts the request. */
export const hangRequest = (): Action => ({ kind: "hang" });

const defineFailure = (status: number, type: string, code: string, message: string) => (): Action => ({
  kind: "fail",
  status,
  type,
  code,
  message,
});
export const failWithRateLimit = defineFailure(
  429,
  "tokens",
  "rate_limit_exceeded",
  "Rate limit reached in organization org-fake.",
);
export const failWithNoQuota = defineFailure(
  429,
  "insufficient_quota",
  "credit_balance_exhausted",
  "org-fake has no credit left.",
);
export const failWithServerError = defineFailure(500, "server_error", "server_error", "The server had an error.");
