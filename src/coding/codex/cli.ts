// The Codex CLI's flags, configuration and directories.

import { loadPrompt } from "../../agent/prompts.ts";
import { DAY_MS, MINUTE_MS } from "../../lib/time.ts";
import { UserError } from "../../lib/user-error.ts";
import { type Command, HOME, type Sandbox } from "../../sandbox/sandbox.ts";
import { WORK_TREE } from "../../sandbox/workspace/scripts.ts";
import { PROJECT_PATH } from "../project/install.ts";
import * as messages from "./messages.ts";
import type { ModelChoice } from "./request-filter.ts";

export const CODEX_HOME = `${HOME}/.claw/codex`;
export const TOKEN_VARIABLE = "CLAW_RELAY_TOKEN";

/** Older versions may ignore the settings that disable analytics and the repository's configuration. */
const MIN_CODEX_VERSION = "0.177.0";
/** The fraction of the model's context at which Codex compacts. */
const COMPACTION_THRESHOLD = 0.8;
const CONFIG_PATH = `${CODEX_HOME}/config.toml`;
const ANSWER_SCHEMA_PATH = `${CODEX_HOME}/answer.json`;
const EXEC_ARGUMENTS = ["--json", "--skip-git-repo-check", "--ignore-rules", "--output-schema", ANSWER_SCHEMA_PATH];

/** These features call other OpenAI services, run repository-defined code, or prolong a finished turn. */
const DISABLED_FEATURES = [
  ["apps", "plugins", "hooks", "image_generation", "api_key_model_discovery", "daemon_auto_start"],
  ["goals", "sleep_tool", "shell_snapshot", "unbounded_connection_retries", "enable_request_compression"],
].flat();

export interface CodexConfig extends ModelChoice {
  contextTokens: number;
  /** JSON Schema. */
  answerSchema: unknown;
}

/** Returns the sandbox's Codex version. Throws `UserError` if Codex is missing, too old or lacks a required flag. */
export async function requireSupportedCodex(sandbox: Sandbox, signal: AbortSignal): Promise<string> {
  const runCodex = async (...args: string[]) =>
    (await sandbox.run(["codex", ...args], { signal, timeoutMs: MINUTE_MS })).stdout;
  const [versionOutput, ...helpOutputs] = await Promise.all([
    runCodex("--version"),
    runCodex("exec", "--help"),
    runCodex("exec", "resume", "--help"),
  ]);
  const version = /^codex-cli (\d{1,5}\.\d{1,5}\.\d{1,5})/m.exec(versionOutput)?.[1];
  if (!version) throw new UserError(messages.CODEX_NOT_INSTALLED);
  if (version.localeCompare(MIN_CODEX_VERSION, "en", { numeric: true }) < 0) {
    throw new UserError(messages.formatVersionTooOld(version, MIN_CODEX_VERSION));
  }
  const isUnsupportedFlag = (flag: string) =>
    flag.startsWith("--") && !helpOutputs.every((help) => help.split(/\s+/).includes(flag));
  const unsupportedFlags = EXEC_ARGUMENTS.filter(isUnsupportedFlag);
  if (unsupportedFlags.length > 0) {
    throw new UserError(messages.formatUnsupportedFlags(version, unsupportedFlags, MIN_CODEX_VERSION));
  }
  return version;
}

/** Recreates `CODEX_HOME`, so that files written there by earlier commands have no effect. */
export async function setUpCodex(sandbox: Sandbox, config: CodexConfig): Promise<void> {
  await sandbox.run(["rm", "-rf", CODEX_HOME]);
  await Promise.all([
    sandbox.writeFile(CONFIG_PATH, renderConfigToml(config)),
    sandbox.writeFile(ANSWER_SCHEMA_PATH, JSON.stringify(config.answerSchema)),
  ]);
}

/** Builds the command that reads a message from stdin and resumes `threadId`, or starts a new thread. */
export function buildCodexCommand(threadId: string | undefined): Command {
  // `CLAW_SERVICE_URL` and `PATH` are known only inside the sandbox.
  const settings = `model_providers.claw.base_url = '$CLAW_SERVICE_URL'
shell_environment_policy.set.PATH = '${PROJECT_PATH}:$PATH'`;
  const script = `echo "${settings}" >>${CONFIG_PATH} && exec codex exec "$@"`;
  return ["bash", "-c", script, "codex", ...(threadId ? ["resume", threadId] : []), ...EXEC_ARGUMENTS, "-"];
}

function renderConfigToml({ model, effort, contextTokens }: CodexConfig): string {
  const settings = {
    model,
    model_reasoning_effort: effort,
    model_auto_compact_token_limit: Math.floor(contextTokens * COMPACTION_THRESHOLD),
    developer_instructions: `${loadPrompt("implementer")}\n\n${loadPrompt("codex/rules")}`,
    // Codex's own sandbox cannot start inside Claw's.
    approval_policy: "never",
    sandbox_mode: "danger-full-access",
    allow_login_shell: false,
    "shell_environment_policy.exclude": [TOKEN_VARIABLE, "CLAW_SERVICE_URL"],

    // Instructions come from the default branch through the task prompt. The checkout may be untrusted.
    [`projects."${WORK_TREE}".trust_level`]: "untrusted",
    project_doc_max_bytes: 0,
    "skills.include_instructions": false,
    "skills.bundled.enabled": false,

    "analytics.enabled": false,
    "feedback.enabled": false,
    check_for_update_on_startup: false,
    web_search: "disabled",
    "agents.enabled": false,
    ...Object.fromEntries(DISABLED_FEATURES.map((name) => [`features.${name}`, false])),

    model_provider: "claw",
    "model_providers.claw.name": "Claw",
    "model_providers.claw.wire_api": "responses",
    "model_providers.claw.env_key": TOKEN_VARIABLE,
    // The relay buffers each reply and enforces its own timeout.
    "model_providers.claw.stream_idle_timeout_ms": DAY_MS,
    "model_providers.claw.stream_max_retries": 2,
  };
  return Object.entries(settings)
    .map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`)
    .join("");
}
