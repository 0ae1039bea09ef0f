import type { Settings } from "../config/settings.ts";
import { parseSettingsFiles } from "../config/settings-files.ts";
import { UserError } from "../lib/user-error.ts";
import { ignoreNotFound } from "./errors.ts";
import { readFileAtRef } from "./files.ts";
import { readSettingsFiles, type SettingsClient } from "./settings-files.ts";
import type { RestClient } from "./transport.ts";

/** Reads a text file from the default branch, the only trusted source of settings and instructions. */
export const readDefaultBranchFile = (client: RestClient, path: string): Promise<string | undefined> =>
  readFileAtRef(client, path, undefined);

/** Returns the commit that `branch` points to, or undefined if the branch does not exist. */
export async function readBranchHead(client: RestClient, branch: string): Promise<string | undefined> {
  const response = await ignoreNotFound(
    client.request("GET /repos/{owner}/{repo}/git/ref/{ref}", { ...client.repoParams, ref: `heads/${branch}` }),
  );
  return response?.data.object.sha;
}

export async function readDefaultBranch(client: RestClient): Promise<string> {
  return (await client.request("GET /repos/{owner}/{repo}", client.repoParams)).data.default_branch;
}

export async function isPrivateRepo(client: RestClient): Promise<boolean> {
  return (await client.request("GET /repos/{owner}/{repo}", client.repoParams)).data.private;
}

export async function readSettings(client: SettingsClient): Promise<Settings> {
  return parseSettingsFiles(await readSettingsFiles(client));
}

/** Returns undefined if the settings file is invalid. For events that are not commands, and so get no error reply. */
export async function readSettingsIfValid(client: SettingsClient): Promise<Settings | undefined> {
  try {
    return await readSettings(client);
  } catch (error) {
    if (error instanceof UserError) return undefined;
    throw error;
  }
}
