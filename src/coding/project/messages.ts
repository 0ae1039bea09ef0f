import { joinMarkdown, markdown, type SafeMarkdown } from "../../lib/safe-markdown.ts";
import { redactSecrets } from "../../lib/secrets.ts";
import { escapeText, formatCode, formatCodeBlock } from "../../markdown/sanitize.ts";
import { truncateMiddle } from "../../markdown/truncate.ts";

const MAX_COMMAND_LENGTH = 300;
const MAX_SUMMARY_LENGTH = 600;

export const REPAIRING_ENVIRONMENT = markdown`The detected commands fail on the default branch. Looking for others.`;

interface RepairDescription {
  failedCommand: string;
  /** The agent's explanation, if an agent found the repair. */
  summary?: string;
  /** The YAML for `.github/claw.yml`. */
  settings: string;
  /** The toolchains whose versions the repair changed, such as `node 20`. */
  toolchains: string[];
}

export function formatRepair({ failedCommand, summary, settings, toolchains }: RepairDescription): SafeMarkdown {
  const command = formatCode(truncateMiddle(failedCommand, MAX_COMMAND_LENGTH));
  return joinMarkdown([
    markdown`${command} fails on the default branch, so Claw found other commands and confirmed them in a new sandbox.`,
    ...(summary ? [escapeText(redactSecrets(summary), MAX_SUMMARY_LENGTH)] : []),
    markdown`Claw uses them until the manifests or workflows change. To keep them, add this to \`.github/claw.yml\`:`,
    formatCodeBlock(redactSecrets(settings), "yaml"),
    ...(toolchains.length > 0
      ? [markdown`They ran with ${formatCode(toolchains.join(", "))}. Pin that in \`.tool-versions\`.`]
      : []),
  ]);
}
