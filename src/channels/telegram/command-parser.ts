// Parses a chat message into a command of the shared table, or into free text.
import { COMMAND_NAME_END_PATTERN } from "../../commands/parser.ts";

export const COMMAND_ALIASES = new Map(Object.entries({ cancel: "stop", history: "status", start: "help" }));

const ITEM_PATTERN = String.raw`#(\d{1,9})[.,:!?]*(?:\s+|$)`;
const LEADING_ITEM = new RegExp(`^${ITEM_PATTERN}`);
const NAME_AND_ITEM = new RegExp(String.raw`^(\w+(?: \w+)?)\s+${ITEM_PATTERN}`);
const SLASH_COMMAND = new RegExp(String.raw`^/([a-z][\w-]*)(?:@(\w+))?(?:${COMMAND_NAME_END_PATTERN}|(?=#))`, "i");
const FIRST_WORD = new RegExp(String.raw`^(\S{1,100}?)${COMMAND_NAME_END_PATTERN}`);

interface CommandSyntax {
  name: string;
  usage?: string;
}

export interface ParsedMessage {
  /** Lowercase, with words separated by spaces. Undefined for free text. */
  name?: string | undefined;
  args: string;
  /** The issue or pull request that the message applies to. */
  number?: number | undefined;
  /** The bot that the command is addressed to, as in `/status@claw_bot`. */
  botUsername?: string | undefined;
}

/** Telegram's menu does not allow spaces in a command name. */
export const toMenuName = (name: string): string => name.replaceAll(" ", "_");

export function parseMessage(message: string, commands: CommandSyntax[]): ParsedMessage {
  const [itemPrefix = "", leadingItem] = LEADING_ITEM.exec(message) ?? [];
  const number = leadingItem ? Number(leadingItem) : undefined;
  const text = message.slice(itemPrefix.length);
  const [commandMatch, commandWord = "", botUsername] = SLASH_COMMAND.exec(text) ?? [];
  if (commandMatch === undefined) return { args: text, number };

  // Claw's replies use the GitHub syntax, such as `/claw stop`, so the `/claw` prefix is accepted too.
  const line =
    `${commandWord.toLowerCase() === "claw" ? "" : commandWord} ${text.slice(commandMatch.length)}`.trim() || "help";
  const itemCommand = number === undefined ? parseItemCommand(line, commands) : undefined;
  if (itemCommand) return { ...itemCommand, botUsername };
  const [nameMatch = "", rawName = ""] = FIRST_WORD.exec(line) ?? [];
  return { name: normalizeCommandName(rawName), args: line.slice(nameMatch.length), number, botUsername };
}

/** Parses `fix #12 TEXT` as the command `fix TEXT` on item 12. */
function parseItemCommand(line: string, commands: CommandSyntax[]): ParsedMessage | undefined {
  const [, rawName = "", digits] = NAME_AND_ITEM.exec(line) ?? [];
  const command = commands.find(({ name }) => name === normalizeCommandName(rawName));
  // `triage #12 #15` takes a list of items, so its first item is an argument and not the thread.
  if (!command || command.usage?.startsWith("[#N…")) return undefined;
  return { name: command.name, args: line.replace(NAME_AND_ITEM, ""), number: Number(digits) };
}

function normalizeCommandName(rawName: string): string {
  const name = rawName.toLowerCase().replaceAll("_", " ");
  return COMMAND_ALIASES.get(name) ?? name;
}
