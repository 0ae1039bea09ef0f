// The commands that configure a chat, and the bot's menu, which lists them after the shared command table.
import { COMMANDS } from "../../commands/table.ts";
import type { TelegramLinkStore } from "../../commands/telegram-link-store.ts";
import { isGroupChat } from "./chat-settings.ts";
import { COMMAND_ALIASES, toMenuName } from "./command-parser.ts";
import * as messages from "./messages.ts";
import type { ChatReply } from "./replies.ts";
import { createRepoPicker, findRepo, type RepoSelectionDependencies, selectRepo } from "./repo-selection.ts";
import type { Sender } from "./sender.ts";

interface MenuEntry {
  name: string;
  usage?: string;
  summary: string;
}

/** Needs no repository. In Telegram it overrides a command of the same name in `COMMANDS`. */
interface ChatCommand extends MenuEntry {
  handle(
    dependencies: RepoSelectionDependencies & { links: TelegramLinkStore },
    sender: Sender,
    args: string,
  ): Promise<ChatReply>;
}

function createMuteHandler(isMuted: boolean): ChatCommand["handle"] {
  return async ({ chats, github }, sender, args) => {
    const repo = args ? await findRepo(github, sender, args) : undefined;
    await chats.setMuted(sender.event.chatId, isMuted, repo);
    return { markdown: messages.formatMuteChanged(isMuted, repo?.fullName) };
  };
}

export const CHAT_COMMANDS: ChatCommand[] = [
  {
    name: "repo",
    usage: "[NAME or URL]",
    summary: "Choose the repository to work on",
    async handle(dependencies, sender, args) {
      if (!args) return createRepoPicker(dependencies, sender);
      return selectRepo(dependencies.chats, sender.event, await findRepo(dependencies.github, sender, args));
    },
  },
  {
    name: "mute",
    usage: "[REPO]",
    summary: "Mute the cards of runs started elsewhere",
    handle: createMuteHandler(true),
  },
  { name: "unmute", usage: "[REPO]", summary: "Receive muted cards again", handle: createMuteHandler(false) },
  {
    name: "link",
    usage: "LOGIN",
    summary: "Link this account to your GitHub account",
    handle: async (_, { link }) => ({ markdown: messages.formatAlreadyLinked(link.login) }),
  },
  {
    name: "unlink",
    summary: "Remove the link to your GitHub account",
    async handle({ links }, { link }) {
      await links.remove(link.userId);
      return { markdown: messages.formatUnlinked(link.login) };
    },
  },
  {
    name: "help",
    summary: "List the commands",
    async handle(_, { event: { chatId } }) {
      const commands = MENU_ENTRIES.map(({ name, usage, summary }) => ({
        usage: [`/${toMenuName(name)}`, usage].filter(Boolean).join(" "),
        summary,
      }));
      return { markdown: messages.formatHelp(commands, isGroupChat(chatId) ? chatId : undefined) };
    },
  },
];

const sharedCommands = COMMANDS.filter(({ name }) => !CHAT_COMMANDS.some((command) => command.name === name));
const aliasEntries = [...COMMAND_ALIASES]
  .filter(([, target]) => sharedCommands.some(({ name }) => name === target))
  .map(([alias, target]) => ({ name: alias, summary: `Alias of ${target}` }));
const MENU_ENTRIES: MenuEntry[] = [...sharedCommands, ...aliasEntries, ...CHAT_COMMANDS];

export const COMMAND_MENU = MENU_ENTRIES.map(({ name, summary }) => ({
  command: toMenuName(name),
  description: summary,
}));
