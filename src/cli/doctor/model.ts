import { randomUUID } from "node:crypto";
import { z } from "zod";
import { Conversation } from "../../agent/conversation.ts";
import { AgentStalledError } from "../../agent/errors.ts";
import type { AgentHost } from "../../agent/host.ts";
import type { ModelClient } from "../../agent/model-client.ts";
import { loadPrompt } from "../../agent/prompts.ts";
import { defineTool } from "../../agent/tool.ts";
import { createModels } from "../../app/services.ts";
import type { Env } from "../../config/env.ts";
import { getErrorMessage } from "../../lib/errors.ts";
import { OperatorError, UserError } from "../../lib/user-error.ts";
import {
  CHECK_TIMEOUT_MS,
  type CheckOutcome,
  type CheckResult,
  reportFault,
  reportOk,
  reportSkipped,
  runCheck,
} from "./check.ts";
import { probeCapabilities } from "./model-capabilities.ts";

const ROLE = "doctor";
const MAX_MODEL_CALLS = 4;
const MAX_TOKENS_PER_CALL = 8000;

/** Checks each configured model, the embeddings endpoint and the transcription endpoint. */
export function checkModels(env: Env): Promise<CheckResult[]> {
  const models = createModels(env);
  const otherModels = [...Object.values(env.CLAW_ROLE_MODELS), ...env.CLAW_FALLBACK_MODELS];
  const signal = AbortSignal.timeout(CHECK_TIMEOUT_MS);
  return Promise.all([
    ...[...new Set([models.resolveModel(ROLE), ...otherModels])].map((model) => checkModel(env, model)),
    checkOptionalModel(env, "Embeddings", "CLAW_EMBEDDING_MODEL", async () => {
      if (!models.embeddingModel) return reportSkipped("Disabled. Lessons are ranked by shared words.");
      const [vector] = await models.embedTexts(["Claw"], { signal });
      if (!vector?.length) throw new OperatorError("The server returned no vector.");
      return reportOk(`${models.embeddingModel} returns ${vector.length} dimensions.`);
    }),
    checkOptionalModel(env, "Transcription", "CLAW_TRANSCRIPTION_MODEL", async () => {
      if (!env.TELEGRAM_BOT_TOKEN) return reportSkipped("Only Telegram's voice notes need it.");
      if (!models.transcriptionModel) return reportSkipped("Disabled. The bot declines voice notes.");
      await models.transcribeAudio(createSilentWav(), "silence.wav", signal);
      return reportOk("A recording was accepted.");
    }),
  ]);
}

/** A failure is a fault only if `variable` is set: a server need not have OpenAI's default model. */
async function checkOptionalModel(
  env: Env,
  check: string,
  variable: "CLAW_EMBEDDING_MODEL" | "CLAW_TRANSCRIPTION_MODEL",
  probe: () => Promise<CheckOutcome>,
): Promise<CheckResult> {
  const result = await runCheck(check, `Set ${variable} to a model that the server has, or to none.`, probe);
  return result.status === "fault" && !env[variable] ? { ...result, status: "warning" } : result;
}

/** Checks that `model` completes a tool call, and reports what else it supports. */
export function checkModel(env: Env, model = createModels(env).resolveModel(ROLE)): Promise<CheckResult> {
  const modelEnv = { ...env, CLAW_MODEL: model, CLAW_ROLE_MODELS: {}, CLAW_FALLBACK_MODELS: [] };
  const models = createModels(modelEnv);
  const { api, variables } = models.resolveTarget(model).provider;
  const remedy = `Check ${variables.key}, ${variables.url} and the model's name. The model must support tool calls.`;
  return runCheck(`Model ${model}`, remedy, async () => {
    try {
      await runToolCallProbe(models);
    } catch (error) {
      if (!(error instanceof UserError) || error instanceof AgentStalledError) throw error;
      // The cause has the server's own explanation, which is never posted but helps the operator.
      const detail = error.cause ? `${error.message} ${getErrorMessage(error.cause)}` : error.message;
      const otherApi = api === "chat" ? "responses" : "chat";
      const providerApis = Object.fromEntries(Object.keys(env.CLAW_PROVIDERS).map((name) => [name, otherApi] as const));
      const otherModels = createModels({ ...modelEnv, CLAW_MODEL_API: otherApi, CLAW_PROVIDER_APIS: providerApis });
      return runToolCallProbe(otherModels).then(
        () => reportFault(detail, `The server works with its other API. Choose ${otherApi} in ${variables.api}.`),
        () => reportFault(detail, remedy),
      );
    }
    return probeCapabilities(models, ROLE, defineReadCodeTool(""));
  });
}

const defineReadCodeTool = (code: string) =>
  defineTool({
    name: "read_code",
    description: "Returns the code.",
    parameters: z.object({}),
    readOnly: true,
    formatLabel: () => "Reading the code",
    run: async () => code,
  });

/** Asks the model to call a tool and return its result, which succeeds only if the server accepts a replayed tool call. */
async function runToolCallProbe(models: ModelClient): Promise<void> {
  const code = randomUUID().slice(0, 8);
  const role = { name: ROLE, output: z.object({ code: z.string() }), tools: [defineReadCodeTool(code)] };
  const answer = await new Conversation(models, createInMemoryHost(), role).ask("test", loadPrompt(ROLE));
  if (!answer.code.includes(code)) throw new OperatorError("The model answered without the result of its tool.");
}

/** An agent host that persists nothing and allows `MAX_MODEL_CALLS` requests. */
function createInMemoryHost(): AgentHost {
  const entries: unknown[] = [];
  let callCount = 0;
  return {
    id: ROLE,
    signal: AbortSignal.timeout(CHECK_TIMEOUT_MS),
    meter: {
      async check() {
        if (callCount >= MAX_MODEL_CALLS)
          throw new OperatorError(`The model did not finish a two-step task in ${MAX_MODEL_CALLS} calls.`);
        return MAX_TOKENS_PER_CALL;
      },
      record: async () => void callCount++,
    },
    transcript: { read: async () => [...entries], append: async (...added) => void entries.push(...added) },
    readSteering: async () => [],
    logActivity: async () => {},
  };
}

function createSilentWav(): Buffer {
  // A WAV header for 16,000 bytes of 16-bit mono at 8 kHz.
  const header = "52494646a43e000057415645666d74201000000001000100401f0000803e00000200100064617461803e0000";
  return Buffer.concat([Buffer.from(header, "hex"), Buffer.alloc(16_000)]);
}
