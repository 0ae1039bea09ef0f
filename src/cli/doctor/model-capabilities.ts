import { z } from "zod";
import { UnsupportedContentError } from "../../agent/errors.ts";
import type { ModelClient } from "../../agent/model-client.ts";
import { loadPrompt } from "../../agent/prompts.ts";
import type { ModelMessage } from "../../agent/protocol.ts";
import type { Tool } from "../../agent/tool.ts";
import { CHECK_TIMEOUT_MS, type CheckOutcome, reportOk, reportWarning } from "./check.ts";

/** A white PNG of 32 × 32 pixels. Some servers reject smaller images. */
const TEST_IMAGE =
  "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAACAAAAAgAQAAAABbAUdZAAAAD0lEQVR42mP4DwQMg5cAANrpf4Em8vpjAAAAAElFTkSuQmCC";
/** More than Ollama's default context of 4,096 tokens, past which it truncates the input without an error. */
const TRUNCATION_PROBE_TOKENS = 6000;
const MAX_PROBE_OUTPUT_TOKENS = 1000;

/** A model listing with the context size, which vLLM, OpenRouter, Groq and llama.cpp each name differently. */
const listedModelSchema = z
  .object({
    id: z.string(),
    max_model_len: z.number().nullish(),
    context_length: z.number().nullish(),
    context_window: z.number().nullish(),
    meta: z.object({ n_ctx: z.number().optional() }).nullish(),
  })
  .transform(({ id, max_model_len, context_length, context_window, meta }) => ({
    id,
    contextTokens: max_model_len ?? context_length ?? context_window ?? meta?.n_ctx,
  }));

/** Reports what the model of `role` supports, and warns if its context is smaller than configured. */
export async function probeCapabilities(models: ModelClient, role: string, tool: Tool): Promise<CheckOutcome> {
  const { provider, serverModel } = models.resolveTarget(models.resolveModel(role));
  const signal = AbortSignal.timeout(CHECK_TIMEOUT_MS);
  const instructions = loadPrompt(role);
  const request = {
    role,
    cacheKey: `${role}:probe`,
    instructions,
    tools: [tool.definition],
    maxOutputTokens: MAX_PROBE_OUTPUT_TOKENS,
  };
  const sendMessage = (message: ModelMessage) =>
    models.createReply({ ...request, input: [message], toolChoice: "none" }, signal);

  const imageReply = await sendMessage({ role: "user", text: instructions, images: [TEST_IMAGE] }).catch((error) => {
    if (!(error instanceof UnsupportedContentError)) throw error;
  });
  const { items } = imageReply ?? (await sendMessage({ role: "user", text: instructions }));
  const ignoresToolChoice = items.some(({ type }) => type === "function_call");

  const configuredTokens = models.getContextTokens(role);
  // The listing is optional, so a server without one is not at fault.
  const listing = await provider.client.models.list({ signal }).catch(() => undefined);
  const listedModels = z.array(listedModelSchema).safeParse(listing?.data).data ?? [];
  // A server with one model accepts any name for it.
  const listedModel = listedModels.length === 1 ? listedModels[0] : listedModels.find(({ id }) => id === serverModel);
  let contextTokens = listedModel?.contextTokens;
  if (!contextTokens && provider.api === "chat" && configuredTokens > TRUNCATION_PROBE_TOKENS * 1.2) {
    const { usage } = await sendMessage({ role: "user", text: " word".repeat(TRUNCATION_PROBE_TOKENS) });
    if (usage.inputTokens < TRUNCATION_PROBE_TOKENS) contextTokens = usage.inputTokens;
  }

  const detail = [
    `Calls tools in the ${provider.api} API.`,
    imageReply ? "Accepts images." : "Rejects images, so Claw omits them.",
    ...(ignoresToolChoice ? ["Ignores tool_choice, which can cost extra calls."] : []),
    ...(contextTokens ? [`Its context holds ${contextTokens} tokens.`] : []),
  ].join(" ");
  if (!contextTokens || contextTokens >= configuredTokens) return reportOk(detail);
  return reportWarning(
    `${detail} Claw assumes ${configuredTokens}.`,
    `Enlarge the server's context, or set CLAW_MODEL_CONTEXT_TOKENS=${models.resolveModel(role)}=${contextTokens}.`,
  );
}
