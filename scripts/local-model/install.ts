// llama.cpp and a small instruction model, for `npm run test:model`. They take 3 GB, so they are installed on demand.
import { existsSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { exitWithError, PROJECT_ROOT, runCommand } from "../install.ts";

/** Any SmolLM2 instruction model: 135M, 360M or 1.7B. */
export const MODEL_ID = process.env.TEST_MODEL ?? "HuggingFaceTB/SmolLM2-360M-Instruct";
const INSTALL_DIRECTORY = join(PROJECT_ROOT, ".cache", "local-model");
const LLAMA_PREFIX = join(INSTALL_DIRECTORY, "llama.cpp");
const PYTHON_PREFIX = join(INSTALL_DIRECTORY, "python");
export const LLAMA_SERVER_PATH = join(LLAMA_PREFIX, "bin/llama-server");
export const MODEL_PATH = join(INSTALL_DIRECTORY, `${MODEL_ID.replace("/", "--")}.gguf`);
export const CHAT_TEMPLATE_PATH = join(import.meta.dirname, "chat-template.jinja");

function runInstallStep(...command: string[]): void {
  if (!runCommand(command)) exitWithError(`\`${command.join(" ")}\` failed. It needs micromamba and python3 on PATH.`);
}

export function installLocalModel(): void {
  if (!existsSync(LLAMA_SERVER_PATH))
    runInstallStep("micromamba", "create", "-qy", "-p", LLAMA_PREFIX, "-c", "conda-forge", "llama.cpp=*=cpu*");
  if (existsSync(MODEL_PATH)) return;
  console.error(`Converting ${MODEL_ID} to ${MODEL_PATH}.`);
  const [convertedPath, quantizedPath] = [`${MODEL_PATH}.bf16`, `${MODEL_PATH}.partial`];
  runInstallStep("python3", "-m", "venv", PYTHON_PREFIX);
  runInstallStep(
    join(PYTHON_PREFIX, "bin/pip"),
    "install",
    "-q",
    "gguf",
    "huggingface_hub",
    "ml_dtypes",
    "safetensors",
  );
  runInstallStep(join(PYTHON_PREFIX, "bin/python"), join(import.meta.dirname, "convert.py"), MODEL_ID, convertedPath);
  runInstallStep(join(LLAMA_PREFIX, "bin/llama-quantize"), convertedPath, quantizedPath, "Q8_0");
  renameSync(quantizedPath, MODEL_PATH);
  rmSync(convertedPath);
}
