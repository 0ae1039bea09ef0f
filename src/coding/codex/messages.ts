import { joinMarkdown, markdown, type SafeMarkdown } from "../../lib/safe-markdown.ts";
import { escapeText, formatCode, formatCodeBlock } from "../../markdown/sanitize.ts";

export const CODEX_NOT_INSTALLED = markdown`\`engine: codex\` needs the Codex CLI, and the sandbox has no \`codex\` that runs. The operator can add it with \`CLAW_SANDBOX_TOOLCHAINS\`, or on E2B with \`E2B_TEMPLATE\`.`;
export const RELAY_UNREACHABLE = markdown`\`engine: codex\` needs a public URL: a sandbox on E2B reaches the model through Claw. The operator can set \`CLAW_PUBLIC_URL\`, or you can remove \`engine\` from \`.github/claw.yml\`.`;
export const SUPERVISION_UNSUPPORTED = markdown`This run began with Codex, which cannot be supervised. Start a new run.`;
export const SESSION_FILE_MISSING = markdown`Codex's session file is missing.`;
export const SESSION_FILE_TOO_LARGE = markdown`Codex's session file is over 64 MB. Split the task.`;

export const formatVersionTooOld = (version: string, minVersion: string): SafeMarkdown =>
  markdown`The sandbox has Codex ${escapeText(version)}, and Claw needs ${escapeText(minVersion)} or later.`;

export const formatUnsupportedFlags = (version: string, flags: readonly string[], minVersion: string): SafeMarkdown =>
  markdown`Codex ${escapeText(version)} lacks ${joinMarkdown(flags.map(formatCode), ", ")}, which Claw needs. Install ${escapeText(minVersion)}.`;

export const formatNoValidAnswer = (attemptCount: number): SafeMarkdown =>
  markdown`Codex gave no valid answer in ${attemptCount} attempts.`;

export const formatIdleTimeout = (minutes: number): SafeMarkdown =>
  markdown`Codex timed out: it made no model call for ${minutes} minutes.`;

export const formatExitWithoutAnswer = (exitCode: number, cause: string): SafeMarkdown =>
  markdown`Codex ended without an answer (exit code ${exitCode}).\n\n${formatCodeBlock(cause, "text")}`;
