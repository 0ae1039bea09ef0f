import type { RepoClient } from "../github/client.ts";
import { hasMinimumRole, type Role, readRole } from "../github/roles.ts";
import { findClosestMatch } from "../lib/closest-match.ts";
import { joinMarkdown, type SafeMarkdown } from "../lib/safe-markdown.ts";
import { UserError } from "../lib/user-error.ts";
import { findCommand } from "../markdown/find-command.ts";
import type { Command, CommandDefinition, Invocation } from "./command.ts";
import * as messages from "./messages.ts";
import { extractUnknownName, splitCommand } from "./parser.ts";
import { COMMANDS, type CommandDependencies } from "./table.ts";

export interface CommandResult {
  /** The sender's role. Channels use it to apply a reply quota to unauthorized users. */
  role: Role;
  isRejected: boolean;
  reply: SafeMarkdown | undefined;
}

/** Authorizes and runs a command. `onAccepted` is called before the handler, so that a channel can acknowledge early. */
export async function dispatchCommand(
  services: CommandDependencies,
  client: RepoClient,
  invocation: Invocation,
  onAccepted?: () => void,
): Promise<CommandResult> {
  const role = await readRole(client, invocation.origin.actor, invocation.accountId);
  try {
    const { command, args } = resolveCommand(invocation.text);
    if (!hasMinimumRole(role, command.role)) {
      throw new UserError(messages.formatRoleRequired(command.name, command.role));
    }
    if (invocation.origin.channel === "label") requireLabelSupport(command);
    if (hasMinimumRole(role, "triage")) onAccepted?.();
    const reply = await command.handle({ ...invocation, args, role, client, services });
    const laterLines = invocation.text.replace(/^.*/, "");
    if (findCommand(laterLines) === undefined) return { role, isRejected: false, reply };
    return { role, isRejected: false, reply: joinMarkdown([reply, messages.ONLY_FIRST_COMMAND]) };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { role, isRejected: true, reply: error.message };
  }
}

/** Returns the name of the command that `text` invokes, or undefined if it is unknown. */
export const findCommandName = (text: string): string | undefined => findTableEntry(text)?.command.name;

/** Whether `text` is a command whose arguments are present and end in free text, such as a task or a question. */
export function acceptsFreeText(text: string): boolean {
  const entry = findTableEntry(text);
  return !!entry?.args.trim() && /TEXT\]?$/.test(entry.command.usage ?? "");
}

/** Throws `UserError` unless `text` is a command that a label can invoke. */
export function validateLabelCommand(text: string): void {
  requireLabelSupport(resolveCommand(text).command);
}

function requireLabelSupport({ name, allowsLabel }: CommandDefinition): void {
  if (!allowsLabel) throw new UserError(messages.formatLabelNotAllowed(name));
}

type TableEntry = { command: Command<CommandDependencies>; args: string };

const COMMAND_NAMES = COMMANDS.map(({ name }) => name);

function findTableEntry(text: string): TableEntry | undefined {
  const parsed = splitCommand(text.trim() ? text : "help", COMMAND_NAMES);
  const command = COMMANDS.find(({ name }) => name === parsed?.name);
  return parsed && command && { command, args: parsed.args };
}

function resolveCommand(text: string): TableEntry {
  const entry = findTableEntry(text);
  if (entry) return entry;
  const unknownName = extractUnknownName(text, COMMAND_NAMES);
  throw new UserError(messages.formatUnknownCommand(unknownName, findClosestMatch(unknownName, COMMAND_NAMES)));
}
