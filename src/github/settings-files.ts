// Finds the settings files that apply to a repository: its own or its owner's, and those that they extend.
import * as configMessages from "../config/messages.ts";
import {
  assertSingleSettingsFile,
  parseSettingsFile,
  SETTINGS_PATHS,
  type SettingsFile,
} from "../config/settings-files.ts";
import { MINUTE_MS } from "../lib/time.ts";
import { UserError } from "../lib/user-error.ts";
import { ignoreNotFound } from "./errors.ts";
import { readFileAtRef } from "./files.ts";
import { isSameLogin, splitRepoName } from "./repo.ts";
import type { RestClient } from "./transport.ts";

const OWNER_REPO_NAME = ".github";
const SETTINGS_DIRECTORY = ".github";
const MAX_FILE_COUNT = 5;

export interface SettingsClient extends RestClient {
  /** Returns the client of another repository that Claw serves. */
  findServedClient(fullName: string): Promise<RestClient | undefined>;
}

type FileSource = Pick<RestClient, "request" | "repoParams">;

/** When to look for the owner's settings again. Most owners have none, and each lookup costs a request. */
const ownerLookupTimes = new WeakMap<SettingsClient, number>();

/** Reads the settings file at `ref`, or on the default branch. Throws a `UserError` if both spellings exist. */
export async function readSettingsFile(source: FileSource, ref?: string): Promise<SettingsFile | undefined> {
  const params = { ...source.repoParams, path: SETTINGS_DIRECTORY, ref };
  const entries = (await ignoreNotFound(source.request("GET /repos/{owner}/{repo}/contents/{path}", params)))?.data;
  const paths = SETTINGS_PATHS.filter((path) => Array.isArray(entries) && entries.some((entry) => entry.path === path));
  assertSingleSettingsFile(paths);
  return paths[0] === undefined ? undefined : readNamedFile(source, paths[0], ref);
}

async function readNamedFile(source: FileSource, path: string, ref?: string): Promise<SettingsFile | undefined> {
  const text = await readFileAtRef(source, path, ref);
  return text === undefined ? undefined : { name: path, text };
}

/**
 * Reads `path`, or the settings file, from another repository. Error messages can quote that file, so a private one
 * must be the owner's `.github` repository, or be extended by a private repository of the same owner.
 */
async function readExternalFile(
  client: SettingsClient,
  fullName: string,
  path?: string,
): Promise<SettingsFile | undefined> {
  const repoParams = splitRepoName(fullName);
  const allowsPrivate =
    isSameLogin(repoParams.owner, client.repoParams.owner) &&
    (client.repo.private || repoParams.repo === OWNER_REPO_NAME);
  // The token of `client` is limited to its own repository, but can read any public one.
  const source = (allowsPrivate && (await client.findServedClient(fullName))) || {
    request: client.request,
    repoParams,
  };
  const file = await (path ? readNamedFile(source, path) : readSettingsFile(source));
  return file && { ...file, name: `${fullName}:${file.name}`, repoName: fullName };
}

async function readOwnerFile(client: SettingsClient): Promise<SettingsFile | undefined> {
  if (Date.now() < (ownerLookupTimes.get(client) ?? 0)) return undefined;
  const file = await readExternalFile(client, `${client.repoParams.owner}/${OWNER_REPO_NAME}`);
  if (!file) ownerLookupTimes.set(client, Date.now() + MINUTE_MS);
  return file;
}

/** Returns the file that `file` extends. As in Probot, `_extends` is `[owner/]repo[:path]`. */
async function readBaseFile(client: SettingsClient, file: SettingsFile): Promise<SettingsFile | undefined> {
  const reference = parseSettingsFile(file)._extends;
  if (reference === undefined) return undefined;
  const [name = "", path] = reference.split(":");
  const { owner } = splitRepoName(file.repoName ?? client.repo.fullName);
  const baseFile = await readExternalFile(client, name.includes("/") ? name : `${owner}/${name}`, path);
  if (!baseFile) throw new UserError(configMessages.formatBaseMissing(file.name, reference));
  return baseFile;
}

/** Returns the files that apply to the repository of `client`, each followed by the one that it extends. */
export async function readSettingsFiles(client: SettingsClient): Promise<SettingsFile[]> {
  const files: SettingsFile[] = [];
  let file = (await readSettingsFile(client)) ?? (await readOwnerFile(client));
  for (; file; file = await readBaseFile(client, file)) {
    if (files.push(file) > MAX_FILE_COUNT)
      throw new UserError(configMessages.formatExtendsTooDeep(file.name, MAX_FILE_COUNT));
  }
  return files;
}
