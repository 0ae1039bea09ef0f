import { joinMarkdown, markdown, type SafeMarkdown } from "../lib/safe-markdown.ts";
import { escapeText, formatCode } from "../markdown/sanitize.ts";
import type { Command, CommandDefinition } from "./command.ts";
import * as messages from "./messages.ts";

/** The command reference as a Markdown table, for `/claw help` and the manual. */
export function formatCommandTable(commands: readonly CommandDefinition[]): SafeMarkdown {
  const rows = commands.map(({ name, usage, summary, role }) => {
    const syntax = ["/claw", name, usage].filter(Boolean).join(" ").replaceAll("|", "\\|");
    return markdown`| ${formatCode(syntax)} | ${escapeText(summary)} | ${role} |`;
  });
  return joinMarkdown([markdown`| Command | What it does | Role |\n|---|---|---|`, ...rows], "\n");
}

/** `listCommands` is a function because the list includes the help command itself. */
export const createHelpCommand = (listCommands: () => CommandDefinition[]): Command<unknown> => ({
  name: "help",
  summary: "List the commands",
  role: "read",
  handle: async () => joinMarkdown([messages.HELP_INTRODUCTION, formatCommandTable(listCommands())]),
});
