import { saveToEnvFile } from "./env-file.ts";
import { askChoice, askSecret, askText, validateRequired, validateUrl } from "./prompts.ts";

interface ProviderPreset {
  label: string;
  baseUrl?: string;
  /** The user runs this server, so its URL varies and it may need no key. */
  isSelfHosted?: boolean;
}

const CHAT_PROVIDERS: Record<string, ProviderPreset> = {
  anthropic: { label: "Anthropic", baseUrl: "https://api.anthropic.com/v1" },
  gemini: { label: "Gemini", baseUrl: "https://generativelanguage.googleapis.com/v1beta/openai" },
  openrouter: { label: "OpenRouter", baseUrl: "https://openrouter.ai/api/v1" },
  groq: { label: "Groq", baseUrl: "https://api.groq.com/openai/v1" },
  ollama: { label: "Ollama", baseUrl: "http://localhost:11434/v1", isSelfHosted: true },
  llama: { label: "llama.cpp", baseUrl: "http://localhost:8080/v1", isSelfHosted: true },
  vllm: { label: "vLLM", baseUrl: "http://localhost:8000/v1", isSelfHosted: true },
  other: { label: "Another OpenAI-compatible server", isSelfHosted: true },
};

const validateTokenCount = (answer: string) =>
  /^[1-9]\d{3,}$/.test(answer) ? undefined : "Enter a number of tokens, such as 128000.";

/** Asks for the default provider, and saves its variables. OpenAI needs none besides its key. */
export async function chooseModelProvider(): Promise<void> {
  const choices = Object.entries(CHAT_PROVIDERS).map(([value, { label }]) => ({ value, label }));
  const preset =
    CHAT_PROVIDERS[await askChoice("Which model provider?", [{ value: "openai", label: "OpenAI" }, ...choices])];
  if (!preset) return;
  const { baseUrl = "", isSelfHosted } = preset;
  saveToEnvFile({
    OPENAI_BASE_URL: isSelfHosted ? await askText("The server's base URL", validateUrl, baseUrl) : baseUrl,
    CLAW_MODEL_API: isSelfHosted && !baseUrl ? await askModelApi() : "chat",
    CLAW_MODEL: await askText("The model's name", validateRequired),
    CLAW_CONTEXT_TOKENS: await askText("Its context size in tokens", validateTokenCount),
    // The defaults are OpenAI's models.
    CLAW_EMBEDDING_MODEL: "none",
    CLAW_TRANSCRIPTION_MODEL: "none",
    ...(isSelfHosted && {
      OPENAI_API_KEY: (await askSecret("The server's API key (Enter if it needs none)", { optional: true })) || "none",
    }),
  });
}

const askModelApi = () =>
  askChoice("Which API does it implement?", [
    { value: "chat", label: "Chat Completions" },
    { value: "responses", label: "Responses" },
  ]);
