import { z } from "zod";
import {
  CHARS_PER_TOKEN,
  type FunctionCall,
  isReasoningItem,
  type ModelMessage,
  type ReplyItem,
  replyItemSchema,
} from "./protocol.ts";

/** A stored transcript entry. A conversation derives all of its state from these. */
export const transcriptEntrySchema = z.discriminatedUnion("type", [
  /** `images` are `data:` URLs. */
  z.object({ type: z.literal("ask"), key: z.string(), text: z.string(), images: z.array(z.string()).optional() }),
  z.object({ type: z.literal("steer"), text: z.string() }),
  /** A developer message that prompts the model to retry. */
  z.object({ type: z.literal("nudge"), text: z.string() }),
  /** `tokens` is the context size including this reply, as reported by the server. */
  z.object({
    type: z.literal("reply"),
    items: z.array(replyItemSchema),
    tokens: z.number(),
    model: z.string().optional(),
  }),
  z.object({ type: z.literal("result"), callId: z.string(), text: z.string() }),
  /** The result of an accepted `finish` call. */
  z.object({ type: z.literal("answer"), callId: z.string(), key: z.string(), json: z.string() }),
  /** Replaces the preceding entries in the model's input. */
  z.object({ type: z.literal("summary"), text: z.string() }),
  /** The server rejected `content`, so the model's input omits it from the preceding entries. */
  z.object({ type: z.literal("omit"), content: z.enum(["reasoning", "images"]) }),
]);
export type TranscriptEntry = z.infer<typeof transcriptEntrySchema>;

/** The fraction of the context that must be in use before compaction. */
const COMPACTION_THRESHOLD = 0.8;
/** The fraction of the context that compaction must be able to free. */
const MIN_COMPACTION_GAIN = 0.1;

const STEER_PROMPT =
  "A maintainer has added this since the work began. Where it differs from the earlier task, follow it:";
const COMPACTED_PROMPT =
  "Your context was full, so the notes that you wrote above replace your earlier steps. Your changes are still in place. Continue from the notes, and read a file again before you edit it.";

const OMITTED_IMAGES_PROMPT = "The images attached to this message are omitted, because your server rejected them.";

/** Returns the calls in the last reply that have no result yet. */
export function listPendingCalls(entries: readonly TranscriptEntry[]): FunctionCall[] {
  const replyIndex = entries.findLastIndex(({ type }) => type === "reply");
  const reply = entries[replyIndex];
  if (reply?.type !== "reply") return [];
  const completedCallIds = new Set(
    entries.slice(replyIndex).flatMap((entry) => ("callId" in entry ? [entry.callId] : [])),
  );
  return reply.items
    .filter((item) => item.type === "function_call")
    .filter((call) => !completedCallIds.has(call.call_id));
}

/** Builds the request's `input`. It is append-only between two summaries, so that the prompt cache hits. */
export function buildModelInput(transcript: readonly TranscriptEntry[]): ModelMessage[] {
  const entries = removeOmittedContent(transcript);
  const summaryIndex = findLastSummaryIndex(entries);
  const summarizedEntries = entries.slice(0, Math.max(summaryIndex, 0));
  const requests = summarizedEntries.filter(({ type }) => type === "ask");
  // The first request, the last request and all steering messages are retained verbatim.
  const retained = summarizedEntries.filter(
    (entry) => entry.type === "steer" || entry === requests[0] || entry === requests.at(-1),
  );
  return [...retained, ...entries.slice(summarizedEntries.length)].flatMap(toModelMessages);
}

function removeOmittedContent(entries: readonly TranscriptEntry[]): TranscriptEntry[] {
  const [reasoningEndIndex = -1, imagesEndIndex = -1] = ["reasoning", "images"].map((content) =>
    entries.findLastIndex((entry) => entry.type === "omit" && entry.content === content),
  );
  return entries.map((entry, index) => {
    if (entry.type === "reply" && index < reasoningEndIndex)
      return { ...entry, items: entry.items.filter((item) => !isReasoningItem(item)) };
    if (entry.type === "ask" && entry.images?.length && index < imagesEndIndex)
      return { ...entry, images: [], text: `${entry.text}\n\n${OMITTED_IMAGES_PROMPT}` };
    return entry;
  });
}

/** Whether each call in the last reply repeats an earlier call, and its result, since the last message or summary. */
export function isLastReplyRedundant(entries: readonly TranscriptEntry[]): boolean {
  const recentEntries = entries.slice(entries.findLastIndex(({ type }) => ["ask", "steer", "summary"].includes(type)));
  const results = new Map(
    recentEntries.flatMap((entry) => (entry.type === "result" ? [[entry.callId, entry.text]] : [])),
  );
  const callsByReply = recentEntries
    .filter((entry) => entry.type === "reply")
    .map(({ items }) => items.filter((item) => item.type === "function_call"));
  const lastCalls = callsByReply.pop() ?? [];
  const earlierCalls = callsByReply.flat();
  const isRepeated = (call: FunctionCall) =>
    earlierCalls.some(
      ({ name, arguments: json, call_id: callId }) =>
        name === call.name && json === call.arguments && results.get(callId) === results.get(call.call_id),
    );
  return lastCalls.length > 0 && lastCalls.every(isRepeated);
}

/** `MIN_COMPACTION_GAIN` prevents compaction at every step when the task alone nearly fills the context. */
export function shouldCompact(entries: readonly TranscriptEntry[], maxContextTokens: number): boolean {
  const firstReply = entries.slice(findLastSummaryIndex(entries) + 1).find((entry) => entry.type === "reply");
  if (!firstReply) return false;
  const tokens = estimateContextTokens(entries);
  return (
    tokens > maxContextTokens * COMPACTION_THRESHOLD &&
    tokens - firstReply.tokens > maxContextTokens * MIN_COMPACTION_GAIN
  );
}

/** Adds an estimate for the entries after the last reply to the token count that the server reported for it. */
function estimateContextTokens(entries: readonly TranscriptEntry[]): number {
  const replyIndex = entries.findLastIndex(({ type }) => type === "reply");
  const reply = entries[replyIndex];
  const reportedTokens = reply?.type === "reply" ? reply.tokens : 0;
  const newTexts = entries.slice(replyIndex + 1).map((entry) => ("text" in entry ? entry.text : ""));
  return reportedTokens + newTexts.join("").length / CHARS_PER_TOKEN;
}

/** Whether there is a reply after the last summary. Without one, compaction frees nothing. */
export function canCompact(entries: readonly TranscriptEntry[]): boolean {
  return entries.findLastIndex(({ type }) => type === "reply") > findLastSummaryIndex(entries);
}

export const formatSteerMessage = (text: string): string => `${STEER_PROMPT}\n\n${text}`;

const findLastSummaryIndex = (entries: readonly TranscriptEntry[]) =>
  entries.findLastIndex(({ type }) => type === "summary");

function toModelMessages(entry: TranscriptEntry): ModelMessage[] {
  switch (entry.type) {
    case "ask":
      return [{ role: "user", text: entry.text, images: entry.images }];
    case "steer":
      return [{ role: "user", text: formatSteerMessage(entry.text) }];
    case "nudge":
      return [{ role: "developer", text: entry.text }];
    case "summary":
      // The summary derives from untrusted text, so it has the assistant role and not a maintainer's authority.
      return [
        { role: "assistant", items: [{ type: "message", role: "assistant", content: entry.text }] },
        { role: "developer", text: COMPACTED_PROMPT },
      ];
    case "reply":
      return [{ role: "assistant", items: entry.items.map(normalizeCall), model: entry.model }];
    case "result":
      return [{ role: "tool", callId: entry.callId, text: entry.text }];
    case "answer":
      return [{ role: "tool", callId: entry.callId, text: "Received." }];
    case "omit":
      return [];
  }
}

/** Most servers validate replayed calls, so one invalid name or argument string would fail every later request. */
function normalizeCall(item: ReplyItem): ReplyItem {
  if (item.type !== "function_call") return item;
  const name = /^[\w-]{1,64}$/.test(item.name) ? item.name : "unknown";
  return { ...item, name, arguments: isJsonObject(item.arguments) ? item.arguments : "{}" };
}

function isJsonObject(json: string): boolean {
  try {
    return JSON.parse(json)?.constructor === Object;
  } catch {
    return false;
  }
}
