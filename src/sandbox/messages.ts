import { joinMarkdown, markdown, type SafeMarkdown } from "../lib/safe-markdown.ts";
import { escapeText, formatCode } from "../markdown/sanitize.ts";

export const EMPTY_COMMAND = markdown`The command is empty.`;
export const NUL_IN_ARGUMENT = markdown`A command, path or variable cannot contain a NUL character.`;
export const ARGUMENT_TOO_LONG = markdown`A command, path or variable must be under 127 KiB. Put long text in a file.`;

export const formatInvalidVariableName = (name: string) =>
  markdown`${formatCode(name)} is not a valid environment variable name.`;

export const formatMissingFile = (path: string) => markdown`${formatCode(path)} does not exist.`;

export const formatFileTooLarge = (path: string, maxBytes: number) =>
  markdown`${formatCode(path)} is larger than the limit of ${maxBytes} bytes.`;

export const formatUnusableFile = (path: string, reason: string) =>
  markdown`Cannot use ${formatCode(path)}: ${escapeText(reason)}`;

export const formatChangeOverLimit = (limitMessage: SafeMarkdown) =>
  markdown`${limitMessage} Delete generated files, or add them to .gitignore.`;

export const formatCaptureFailed = (stderr: string) =>
  markdown`Git cannot record the files in the workspace: ${escapeText(stderr, 1000)}`;

const convertToMebibytes = (bytes: number) => Math.round(bytes / 1024 ** 2);

export const formatMemoryLimitExceeded = (limitBytes: number) =>
  markdown`Killed: the sandbox's processes used more than ${convertToMebibytes(limitBytes)} MiB of memory (\`CLAW_SANDBOX_MEMORY_MB\`).`;

export const formatDiskLimitExceeded = (limitBytes: number) =>
  markdown`The sandbox's files exceeded ${convertToMebibytes(limitBytes)} MiB (\`CLAW_SANDBOX_DISK_MB\`), so Claw stopped the command and discarded its changes.`;

export const HOST_DISK_FULL = markdown`The disk of Claw's machine was almost full, so Claw stopped the command and discarded its changes.`;

export const E2B_KEY_REJECTED = markdown`E2B does not accept the key in E2B_API_KEY.`;

export const formatE2bUnreachable = (error: unknown) => markdown`E2B cannot be reached (${escapeText(String(error))}).`;

export const formatMissingTemplate = (name: string) =>
  markdown`E2B has no template named ${escapeText(name)}. Build it, or unset E2B_TEMPLATE to use Claw's own.`;

const USE_E2B = markdown`set E2B_API_KEY to run code on E2B instead`;

export const LINUX_REQUIRED = markdown`The local sandbox needs Linux. On this system, ${USE_E2B}.`;
export const BUBBLEWRAP_MISSING = markdown`bubblewrap is not installed. Install it (\`sudo apt install bubblewrap\`), or ${USE_E2B}.`;

const BUBBLEWRAP_FIXES = {
  nodeLibraries: markdown`Claw's Node must need only system libraries. Use a build from nodejs.org`,
  oldVersion: markdown`Install bubblewrap 0.5 or later`,
  container: markdown`Most containers forbid the namespaces that it needs. Run Claw outside the container`,
  appArmor: markdown`AppArmor restricts user namespaces here. Add the profile in docs/sandbox.md`,
  userNamespaces: markdown`Check that \`sysctl user.max_user_namespaces\` is above 0`,
};

export const formatBubblewrapFailure = (stderr: string, cause: keyof typeof BUBBLEWRAP_FIXES) =>
  joinMarkdown(
    [
      markdown`bubblewrap cannot start a sandbox (${escapeText(stderr)}).`,
      markdown`${BUBBLEWRAP_FIXES[cause]}, or ${USE_E2B}.`,
    ],
    " ",
  );
