import type { FunctionTool } from "openai/resources/responses/responses";
import type { z } from "zod";
import { computeSha256 } from "../lib/ids.ts";
import { runInSpan } from "../lib/tracing.ts";
import { truncateMiddle } from "../markdown/truncate.ts";
import { type ModelCaller, summarizeInput } from "./compaction.ts";
import { AgentStalledError, ContextOverflowError, UnsupportedContentError } from "./errors.ts";
import { type AgentHost, reportActivity } from "./host.ts";
import * as messages from "./messages.ts";
import type { ModelClient } from "./model-client.ts";
import { loadPrompt } from "./prompts.ts";
import { CHARS_PER_TOKEN, type FunctionCall, type ModelReply } from "./protocol.ts";
import { defineStrictFunction, parseArguments, type Tool, ToolError } from "./tool.ts";
import {
  buildModelInput,
  canCompact,
  isLastReplyRedundant,
  listPendingCalls,
  shouldCompact,
  type TranscriptEntry,
  transcriptEntrySchema,
} from "./transcript.ts";

export interface AgentRole<Output> {
  /** Selects the prompt (`prompts/NAME.md`) and the model. */
  name: string;
  output: z.ZodType<Output>;
  tools?: readonly Tool[];
}

/** Returns the validation errors in `output`, which are sent to the model. Errors on the last attempt end `ask`. */
export type AnswerValidator<Output> = (
  output: Output,
  context: { isLastAttempt: boolean },
) => string[] | Promise<string[]>;

/** `images` are `data:` URLs. If the model rejects them, the conversation continues without them. */
export type UserMessage = string | { text: string; images: string[] };

const FINISH_TOOL_NAME = "finish";
const MAX_ATTEMPTS = 3;
const MIN_OUTPUT_TOKENS = 16;
const MAX_RESULT_LENGTH = 60_000;
/** The fraction of the context that one tool result may fill. */
const MAX_RESULT_FRACTION = 0.25;
/** Counts of consecutive replies that only repeat earlier calls. */
const REDUNDANT_REPLY_LIMITS = { warning: 3, max: 8 };

/** For each kind of reply without a usable tool call: the prompt for a retry, and the error after the last one. */
const RETRY_TEXTS = {
  complete: {
    prompt:
      "Your reply had no tool call, so nothing happened. Call a tool to continue, or call `finish` with your answer.",
    formatError: messages.formatRepeatedMissingToolCall,
  },
  truncated: {
    prompt:
      "Your reply hit the output limit and was discarded: none of its calls ran. Continue in smaller steps, with shorter arguments.",
    formatError: messages.formatRepeatedTruncation,
  },
  malformed: {
    prompt:
      "Your reply was not a valid tool call and was discarded. Call one of your tools, with JSON arguments that match its schema.",
    formatError: messages.formatRepeatedMalformedCall,
  },
};
const REDUNDANT_CALLS_PROMPT =
  "You are repeating calls whose results you already have. Take a different step, or call `finish` with what you know.";
const NEW_STEERING_PROMPT =
  "Not accepted yet: a maintainer has sent a new message. Act on it, then call `finish` again.";
const INVALID_ANSWER_PROMPT = "Not accepted. Fix these problems, then call `finish` again with the whole answer:";

/** An agent's tool-calling loop. Each step is appended to the host's transcript before the next one starts. */
export class Conversation<Output> {
  readonly #models: ModelClient;
  readonly #host: AgentHost;
  readonly #role: AgentRole<Output>;
  readonly #tools: Map<string, Tool>;
  readonly #definitions: FunctionTool[];
  readonly #contextTokens: number;
  #entries: TranscriptEntry[] = [];

  constructor(models: ModelClient, host: AgentHost, role: AgentRole<Output>) {
    const tools = role.tools ?? [];
    this.#models = models;
    this.#host = host;
    this.#role = role;
    this.#contextTokens = models.getContextTokens(role.name);
    this.#tools = new Map(tools.map((tool) => [tool.definition.name, tool]));
    this.#definitions = [
      ...tools.map((tool) => tool.definition),
      defineStrictFunction(FINISH_TOOL_NAME, "Give your final answer.", role.output),
    ];
  }

  /** Sends `message` and runs tools until the model answers. A repeated `key` resumes or returns the stored answer. */
  async ask(key: string, message: UserMessage, validate?: AnswerValidator<Output>): Promise<Output> {
    this.#entries = (await this.#host.transcript.read()).map((entry) => transcriptEntrySchema.parse(entry));
    if (!this.#entries.some((entry) => entry.type === "ask" && entry.key === key)) {
      const skippedResults = listPendingCalls(this.#entries).map((call) =>
        createResultEntry(call, "Not run: a new message came first."),
      );
      const content = typeof message === "string" ? { text: message } : message;
      await this.#appendEntries(...skippedResults, { type: "ask", key, ...content });
    }
    let remainingAttempts = MAX_ATTEMPTS;
    let redundantReplyCount = 0;
    for (;;) {
      const answer = this.#entries.find((entry) => entry.type === "answer" && entry.key === key);
      if (answer?.type === "answer") return parseArguments(this.#role.output, answer.json);
      if (remainingAttempts === 0) throw new AgentStalledError(messages.formatNoValidAnswer(MAX_ATTEMPTS));
      this.#host.signal.throwIfAborted();

      const pendingCalls = listPendingCalls(this.#entries);
      const toolCalls = pendingCalls.filter((call) => call.name !== FINISH_TOOL_NAME);
      const [firstCall] = pendingCalls;
      if (!firstCall) {
        redundantReplyCount = isLastReplyRedundant(this.#entries) ? redundantReplyCount + 1 : 0;
        await this.#interruptRepetition(redundantReplyCount);
        await this.#requestToolCalls();
      } else if (toolCalls.length > 0) await this.#runTools(toolCalls);
      else if (pendingCalls.length > 1)
        await this.#appendEntries(createResultEntry(firstCall, "Replaced by your later answer."));
      else {
        const steering = await this.#readNewSteering();
        if (steering.length > 0)
          await this.#appendEntries(createResultEntry(firstCall, NEW_STEERING_PROMPT), ...steering);
        else await this.#submitAnswer(firstCall, key, validate, --remainingAttempts === 0);
      }
    }
  }

  async #interruptRepetition(redundantReplyCount: number): Promise<void> {
    if (redundantReplyCount === REDUNDANT_REPLY_LIMITS.max)
      throw new AgentStalledError(messages.formatRepeatedCalls(redundantReplyCount));
    if (redundantReplyCount === REDUNDANT_REPLY_LIMITS.warning)
      await this.#appendEntries({ type: "nudge", text: REDUNDANT_CALLS_PROMPT });
  }

  /** Calls the model until its reply contains a tool call, at most `MAX_ATTEMPTS` times. */
  async #requestToolCalls(): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      const { finishReason, items, text, usage } = await this.#requestReply();
      if (finishReason === "refused") throw new AgentStalledError(messages.TASK_DECLINED);
      // A truncated reply may end in a partial call, so all of its items are discarded.
      const retainedItems = finishReason === "complete" ? items : [];
      const hasToolCall = retainedItems.some(({ type }) => type === "function_call");
      const { prompt, formatError } = RETRY_TEXTS[finishReason];
      const tokens = usage.inputTokens + (retainedItems.length > 0 ? usage.outputTokens : 0);
      await this.#appendEntries(
        { type: "reply", items: retainedItems, tokens, model: usage.model },
        ...(hasToolCall ? [] : [{ type: "nudge", text: prompt } as const]),
      );
      if (text) await reportActivity(this.#host, text);
      if (hasToolCall) return;
      if (attempt === MAX_ATTEMPTS) throw new AgentStalledError(formatError(MAX_ATTEMPTS));
    }
  }

  /** Repairs the input and retries, once for each kind of rejection. */
  async #requestReply(): Promise<ModelReply> {
    if (shouldCompact(this.#entries, this.#contextTokens)) await this.#compactTranscript();
    await this.#appendEntries(...(await this.#readNewSteering()));
    const omittedContent = new Set<string>();
    for (;;) {
      try {
        return await this.#callModel({ input: buildModelInput(this.#entries), toolChoice: "required" });
      } catch (error) {
        if (error instanceof ContextOverflowError && canCompact(this.#entries)) await this.#compactTranscript();
        else if (error instanceof UnsupportedContentError && !omittedContent.has(error.content)) {
          omittedContent.add(error.content);
          await this.#appendEntries({ type: "omit", content: error.content });
          await this.#host.logActivity(`Continuing without the ${error.content} that the model rejected`);
        } else throw error;
      }
    }
  }

  async #compactTranscript(): Promise<void> {
    await this.#host.logActivity("Summarising the work so far");
    const callModel: ModelCaller = (fields) => this.#callModel(fields);
    const text = await summarizeInput(callModel, buildModelInput(this.#entries), this.#contextTokens);
    await this.#appendEntries({ type: "summary", text });
  }

  async #callModel(fields: Parameters<ModelCaller>[0]): Promise<ModelReply> {
    const { id, meter, signal } = this.#host;
    const role = this.#role.name;
    const remainingTokens = Math.floor(await meter.check());
    const request = {
      role,
      cacheKey: `${role}:${computeSha256(id).slice(0, 16)}`,
      instructions: `${loadPrompt(role)}\n\n${loadPrompt("loop/rules")}`,
      tools: this.#definitions,
      maxOutputTokens: Math.max(MIN_OUTPUT_TOKENS, remainingTokens),
      ...fields,
    };
    const reply = await this.#models.createReply(request, signal);
    await meter.record(reply.usage);
    return reply;
  }

  /** Runs the leading read-only calls concurrently, or the first call alone if it writes. */
  async #runTools(calls: FunctionCall[]): Promise<void> {
    const firstWriteIndex = calls.findIndex(({ name }) => this.#tools.get(name)?.readOnly === false);
    const batch = firstWriteIndex === -1 ? calls : calls.slice(0, Math.max(firstWriteIndex, 1));
    const maxLength = Math.floor(this.#contextTokens * CHARS_PER_TOKEN * MAX_RESULT_FRACTION);
    const outcomes = await Promise.allSettled(
      batch.map(async (call) => createResultEntry(call, await this.#runTool(call), maxLength)),
    );
    await this.#appendEntries(
      ...outcomes.flatMap((outcome) => (outcome.status === "fulfilled" ? [outcome.value] : [])),
    );
    const failed = outcomes.find((outcome) => outcome.status === "rejected");
    if (failed) throw failed.reason;
  }

  async #runTool({ name, arguments: json, call_id: callId }: FunctionCall): Promise<string> {
    const tool = this.#tools.get(name);
    if (!tool) return `Error: there is no such tool. Use ${this.#definitions.map(({ name }) => name).join(", ")}.`;
    try {
      const { label, run } = tool.prepareCall(json);
      await reportActivity(this.#host, label);
      const attributes = { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name };
      return await runInSpan(`execute_tool ${name}`, attributes, () => run({ signal: this.#host.signal, callId }));
    } catch (error) {
      if (error instanceof ToolError) return `Error: ${error.message}`;
      throw error;
    }
  }

  /** Records a valid answer, or returns its validation errors to the model as the call's result. */
  async #submitAnswer(
    call: FunctionCall,
    key: string,
    validate: AnswerValidator<Output> | undefined,
    isLastAttempt: boolean,
  ): Promise<void> {
    const problems = await this.#validateAnswer(call.arguments, validate, isLastAttempt);
    if (problems.length > 0)
      await this.#appendEntries(createResultEntry(call, [INVALID_ANSWER_PROMPT, ...problems].join("\n- ")));
    else await this.#appendEntries({ type: "answer", callId: call.call_id, key, json: call.arguments });
  }

  async #validateAnswer(
    json: string,
    validate: AnswerValidator<Output> | undefined,
    isLastAttempt: boolean,
  ): Promise<string[]> {
    try {
      const output = parseArguments(this.#role.output, json);
      return (await validate?.(output, { isLastAttempt })) ?? [];
    } catch (error) {
      if (error instanceof ToolError) return [error.message];
      throw error;
    }
  }

  async #readNewSteering(): Promise<TranscriptEntry[]> {
    const deliveredCount = this.#entries.filter(({ type }) => type === "steer").length;
    return (await this.#host.readSteering()).slice(deliveredCount).map((text) => ({ type: "steer", text }));
  }

  async #appendEntries(...entries: TranscriptEntry[]): Promise<void> {
    if (entries.length === 0) return;
    await this.#host.transcript.append(...entries);
    this.#entries.push(...entries);
  }
}

const createResultEntry = (call: FunctionCall, text: string, maxLength = Infinity): TranscriptEntry => ({
  type: "result",
  callId: call.call_id,
  text: truncateMiddle(text, Math.min(maxLength, MAX_RESULT_LENGTH)),
});
