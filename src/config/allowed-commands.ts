import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { parseSimpleCommands, type ShellWord } from "../lib/shell.ts";

const ANY_ARGUMENTS: ShellWord = { value: "*", isGlob: true };

/** No arguments make these commands start a program or write a file. Git is excluded: its config can do both. */
export const DEFAULT_ALLOWED_COMMANDS = ["pwd", "ls *", "cat *", "head *", "tail *", "wc *", "grep *"];

function parseAllowlistEntry(entry: string): ShellWord[] | undefined {
  const [words, ...otherCommands] = parseSimpleCommands(entry) ?? [];
  return words?.[0]?.isGlob === false && otherCommands.length === 0 ? words : undefined;
}

export const allowedCommandSchema = z
  .string()
  .trim()
  .refine(
    parseAllowlistEntry,
    "must be one plain command, such as `npm test`, or `npm test *` to allow any further arguments",
  );

function matchesEntry(command: ShellWord[], entry: ShellWord[]): boolean {
  if (!isDeepStrictEqual(entry.at(-1), ANY_ARGUMENTS)) return isDeepStrictEqual(command, entry);
  return isDeepStrictEqual(command.slice(0, entry.length - 1), entry.slice(0, -1));
}

/** Whether `script` consists only of simple commands that match an entry of `allowlist`. */
export function isScriptAllowed(script: string, allowlist: readonly string[]): boolean {
  const entries = allowlist.map(parseAllowlistEntry);
  return (
    parseSimpleCommands(script)?.every((command) => entries.some((entry) => entry && matchesEntry(command, entry))) ??
    false
  );
}
