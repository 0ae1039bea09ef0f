import { joinMarkdown, markdown, type SafeMarkdown } from "../lib/safe-markdown.ts";
import { escapeText, formatCode } from "../markdown/sanitize.ts";

export const TASK_DECLINED = markdown`The model declined this task. Reword the task, or choose another model.`;
export const COMPACTION_FAILED = markdown`The model's context is full, and it wrote no summary.`;
export const OUT_OF_CREDIT = markdown`The model account is out of credit or over its spending limit. Add credit, then try again.`;
export const EMBEDDINGS_DISABLED = markdown`This installation has no embedding model. Set CLAW_EMBEDDING_MODEL.`;
export const TRANSCRIPTION_DISABLED = markdown`This installation has no transcription model. Please type your message.`;
export const RECORDING_TOO_LARGE = markdown`The recording is over 25 MB. Send a shorter one.`;

export const formatNoValidAnswer = (attemptCount: number): SafeMarkdown =>
  markdown`The model gave no valid answer in ${attemptCount} attempts.`;

export const formatRepeatedTruncation = (attemptCount: number): SafeMarkdown =>
  markdown`The model's reply was cut off at the output limit, ${attemptCount} times in a row.`;

export const formatRepeatedMissingToolCall = (attemptCount: number): SafeMarkdown =>
  markdown`The model neither used a tool nor answered, ${attemptCount} times in a row.`;

export const formatRepeatedMalformedCall = (attemptCount: number): SafeMarkdown =>
  markdown`The model wrote a tool call that its server could not parse, ${attemptCount} times in a row.`;

export const formatRepeatedCalls = (repeatCount: number): SafeMarkdown =>
  markdown`The model is stuck: it repeated earlier tool calls with the same results, ${repeatCount} times in a row.`;

export const formatInvalidApiKey = (variable: string): SafeMarkdown =>
  markdown`The model server does not accept the API key. Check ${formatCode(variable)}.`;

export const formatUnsupportedContent = (model: string, content: string): SafeMarkdown =>
  markdown`The model ${escapeText(model)} does not accept the ${escapeText(content)} in this conversation.`;

export const appendServerMessage = (problem: SafeMarkdown, serverMessage: string | undefined): SafeMarkdown =>
  serverMessage ? markdown`${problem} The server says: ${formatCode(serverMessage)}` : problem;

export const formatContextOverflow = (model: string): SafeMarkdown =>
  markdown`The task is too large for the context of the model ${escapeText(model)}. Split it, or choose a larger model.`;

export const formatModelNotFound = (model: string): SafeMarkdown =>
  markdown`The model ${escapeText(model)} does not exist, or the API key may not use it. Check the model settings.`;

export const formatAccessDenied = (model: string): SafeMarkdown =>
  markdown`The model server denies this API key access to ${escapeText(model)}.`;

export const formatEndpointNotFound = (model: string, variables: { url: string; api: string }): SafeMarkdown =>
  markdown`The model server lacks the model ${escapeText(model)} or the API that Claw uses. Check ${formatCode(variables.url)} and ${formatCode(variables.api)}.`;

export function formatRequestRejected(model: string, details: readonly (string | null | undefined)[]): SafeMarkdown {
  const detailList = joinMarkdown(
    details.map((detail) => detail && escapeText(detail)),
    ", ",
  );
  return markdown`The model server rejected a request to ${escapeText(model)} (${detailList}).`;
}
