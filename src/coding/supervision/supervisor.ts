import { z } from "zod";
import { ToolError } from "../../agent/tool.ts";
import type { CommandCall, Supervisor } from "../../agent/tools/commands.ts";
import { type ProposalDraft, proposeActions } from "../../approvals/propose.ts";
import { isScriptAllowed } from "../../config/allowed-commands.ts";
import { defineStateKey } from "../../engine/state-store.ts";
import { computeSha256 } from "../../lib/ids.ts";
import { findSecrets, redactSecrets } from "../../lib/secrets.ts";
import { stripInvisible } from "../../markdown/invisible.ts";
import { formatCode, formatCodeBlock } from "../../markdown/sanitize.ts";
import * as messages from "../messages.ts";
import type { SupervisedWorkspace } from "./workspace.ts";

/** Well below the comment size limit, so that no view truncates the command. */
const MAX_DISPLAYED_COMMAND_LENGTH = 12_000;

const SUPERVISION_RULES =
  "This repository is supervised. A command that is not on the list below waits for a maintainer to read and approve it, which can take hours, and then runs in a fresh sandbox that has your edits but not /tmp or ignored files. So prefer the other tools, and make each command short, self-contained and easy to review. Listed commands run at once, also when joined by `|`, `&&` or `;`, unless you add a variable, a substitution or a redirection to a file. A final `*` matches any arguments. The list:";

const TOOL_ERRORS = {
  tooLong:
    "Not run: the command is too long for a maintainer to review. Create files with `write`, and keep commands short.",
  hasInvisibleCharacters:
    "Not run: the command contains control or invisible characters, which a maintainer could not see. Write them as escapes.",
  hasSecret:
    "Not run: the command appears to contain a credential, so it cannot be shown to a maintainer. Use an obvious placeholder.",
  superseded:
    "Not run: a maintainer replied with new instructions, which follow. Ask again if you still need the command.",
  rejected:
    "Not run: a maintainer rejected this command. Do not get the same effect by other means unless their reason suggests it. Their reason:",
  interrupted:
    "The command was approved and started, but the sandbox was lost before its result was recorded. An approval is valid for one execution. Check what it did to the files, and ask again if you still need it.",
};

/** In supervised mode, returns a supervisor that requires approval of each command not in `allowed_commands`. */
export function createSupervisor(agentWorkspace: SupervisedWorkspace): Supervisor | undefined {
  const { supervised, allowed_commands: allowList } = agentWorkspace.context.run.settings;
  if (!supervised) return undefined;
  return {
    rules: `${SUPERVISION_RULES} ${allowList.map(formatCode).join(", ") || "none"}`,
    async authorizeCommand(call) {
      if (!isScriptAllowed(call.command, allowList)) await requestCommandApproval(agentWorkspace, call);
    },
  };
}

async function requestCommandApproval(agentWorkspace: SupervisedWorkspace, call: CommandCall): Promise<void> {
  const { run, services } = agentWorkspace.context;
  const blocker = findDisplayBlocker(call.command);
  if (blocker) throw new ToolError(blocker);

  const key = `${agentWorkspace.name}/command/${computeSha256(JSON.stringify([call.callId, call.command]))}`;
  const { outcome, reason } = await proposeActions(services, run, key, draftCommandProposal(call));
  if (outcome === "revised") throw new ToolError(TOOL_ERRORS.superseded);
  if (outcome === "rejected") {
    throw new ToolError(`${TOOL_ERRORS.rejected} ${redactSecrets(reason) || "none given"}`);
  }

  // A call is repeated if its worker or sandbox died, but an approval authorizes only one execution.
  const startedKey = defineStateKey(`${key}/started`, z.boolean());
  if (await run.load(startedKey)) throw new ToolError(TOOL_ERRORS.interrupted);
  await agentWorkspace.open();
  await run.save(startedKey, true);
}

/** Returns a tool error if `command` cannot be displayed exactly and in full, which approval requires. */
function findDisplayBlocker(command: string): string | undefined {
  if (formatCodeBlock(command).length > MAX_DISPLAYED_COMMAND_LENGTH) return TOOL_ERRORS.tooLong;
  if (stripInvisible(command) !== command || /[\r\u2028\u2029]/.test(command))
    return TOOL_ERRORS.hasInvisibleCharacters;
  return findSecrets(command).length > 0 ? TOOL_ERRORS.hasSecret : undefined;
}

function draftCommandProposal({ command, hosts }: CommandCall): ProposalDraft {
  return {
    title: "Run a command",
    actions: [{ kind: "consent", markdown: messages.formatCommandAction(command) }],
    evidence: messages.formatCommandEvidence(command, hosts),
  };
}
