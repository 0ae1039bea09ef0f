// Resolves the repository that a message applies to.
import type { GitHub } from "../../github/github.ts";
import { isSameLogin, type Repo, splitRepoName } from "../../github/repo.ts";
import { UserError } from "../../lib/user-error.ts";
import { arrangeInRows, createButton } from "./buttons.ts";
import type { ChatSettings } from "./chat-settings.ts";
import * as messages from "./messages.ts";
import type { ChatEvent, ChatReply } from "./replies.ts";
import type { Sender } from "./sender.ts";

const MAX_LISTED_REPOS = 20;
const REPO_URL_PREFIX = /^(?:https?:\/\/[^/]+\/|git@[^:]+:|(?:www\.)?github\.com\/)/i;

export interface RepoSelectionDependencies {
  github: GitHub;
  chats: ChatSettings;
}

/** The first `limit` of `repos`, by name, that `sender` can read. Checking a private one costs a GitHub request. */
async function filterVisibleRepos(sender: Sender, repos: Repo[], limit: number): Promise<Repo[]> {
  const visibleRepos: Repo[] = [];
  for (const repo of repos.toSorted((left, right) => left.fullName.localeCompare(right.fullName))) {
    if (visibleRepos.length === limit) break;
    if (await sender.canReadRepo(repo)) visibleRepos.push(repo);
  }
  return visibleRepos;
}

/** `query` is `owner/name`, `name`, a clone URL, or the URL of any page of the repository. */
export async function findRepo(github: GitHub, sender: Sender, query: string): Promise<Repo> {
  const path = query.replace(/^[`<]|[`>]$/g, "").replace(REPO_URL_PREFIX, "");
  const name = (/^[\w.-]+(?:\/[\w.-]+)?/.exec(path)?.[0] ?? "").replace(/\.git$/, "");
  const candidates = (await github.listRepos()).filter(
    ({ fullName }) => isSameLogin(name, fullName) || isSameLogin(name, splitRepoName(fullName).repo),
  );
  const matches = await filterVisibleRepos(sender, candidates, MAX_LISTED_REPOS);
  if (matches.length > 1) throw new UserError(messages.formatAmbiguousRepo(matches.map(({ fullName }) => fullName)));
  if (!matches[0]) throw new UserError(messages.REPO_UNAVAILABLE);
  return matches[0];
}

/** The repository that `sender` selected, or else the only visible one. */
export async function resolveCurrentRepoId(
  { github, chats }: RepoSelectionDependencies,
  sender: Sender,
): Promise<number> {
  const selectedId = await chats.getSelectedRepoId(sender.event.chatId, sender.event.userId);
  if (selectedId !== undefined) return selectedId;
  const [firstRepo, secondRepo] = await filterVisibleRepos(sender, await github.listRepos(), 2);
  if (!firstRepo || secondRepo) throw new UserError(messages.NO_REPO_SELECTED);
  return firstRepo.id;
}

export async function selectRepo(chats: ChatSettings, { chatId, userId }: ChatEvent, repo: Repo): Promise<ChatReply> {
  await chats.selectRepo(chatId, userId, repo);
  return { markdown: messages.formatRepoSelected(repo.fullName) };
}

export async function createRepoPicker(
  { github, chats }: RepoSelectionDependencies,
  sender: Sender,
): Promise<ChatReply> {
  const repos = await filterVisibleRepos(sender, await github.listRepos(), MAX_LISTED_REPOS);
  if (repos.length === 0) return { markdown: messages.NO_VISIBLE_REPOS };
  const selectedId = await chats.getSelectedRepoId(sender.event.chatId, sender.event.userId);
  const buttons = repos.map(({ id, fullName }) =>
    createButton(`${id === selectedId ? "✓ " : ""}${fullName}`, "repo", id),
  );
  return { markdown: messages.CHOOSE_REPO, buttons: arrangeInRows(1, buttons) };
}
