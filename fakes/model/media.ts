import { createHash } from "node:crypto";
import { ApiError, createInvalidRequestError, estimateTokens, validateModel } from "./validation.ts";

export function createEmbeddings({ model, input, dimensions = 1536, encoding_format }) {
  validateModel(model, /^text-embedding-/);
  const texts: string[] = [input].flat();
  if (texts.length === 0 || texts.length > 2048) throw createInvalidRequestError("input", "Expected 1 to 2048 inputs.");
  if (texts.some((text) => !text)) throw createInvalidRequestError("input", "An input cannot be an empty string.");
  if (texts.some((text) => estimateTokens(text) > 8192))
    throw createInvalidRequestError("input", "The maximum input length is 8192 tokens.");
  const tokens = texts.reduce((sum, text) => sum + estimateTokens(text), 0);
  if (tokens > 300_000)
    throw createInvalidRequestError("input", "The maximum is 300000 tokens a request.", "max_tokens_per_request");
  const data = texts.map((text, index) => {
    const vector = computeWordVector(text, dimensions);
    const embedding = encoding_format === "base64" ? Buffer.from(vector.buffer).toString("base64") : [...vector];
    return { object: "embedding", index, embedding };
  });
  return { object: "list", model, data, usage: { prompt_tokens: tokens, total_tokens: tokens } };
}

/** Returns a normalized hashed bag of words. Vectors are similar if texts share words; it captures no semantics. */
function computeWordVector(text: string, dimensions: number): Float32Array {
  const vector = new Float32Array(dimensions);
  for (const word of new Set(text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [text])) {
    vector[createHash("md5").update(word).digest().readUInt32LE() % dimensions] += 1;
  }
  const length = Math.hypot(...vector);
  return vector.map((value) => value / length);
}

/** Fake audio is its transcript in UTF-8, after an optional `OggS` prefix. */
export async function transcribeAudio({ model, file }: Record<string, unknown>) {
  validateModel(model, /^(gpt-transcribe$|whisper-)/);
  if (!(file instanceof File)) throw createInvalidRequestError("file", "Missing required parameter: 'file'.");
  if (file.size > 25 * 1024 * 1024) throw new ApiError(413, "Maximum content size limit exceeded.");
  if (!/\.(flac|mp3|mp4|mpeg|mpga|m4a|ogg|wav|webm)$/.test(file.name) || file.size === 0) {
    throw createInvalidRequestError("file", `Unsupported file format: ${file.name}`, "unsupported_value");
  }
  return { text: (await file.text()).replace(/^OggS/, "") };
}
