import { UserError } from "../lib/user-error.ts";
import { ignoreNotFound } from "./errors.ts";
import * as messages from "./messages.ts";
import type { RestClient } from "./transport.ts";

/** Reads a text file at `ref`, or from the default branch if `ref` is undefined. */
export async function readFileAtRef(
  client: Pick<RestClient, "request" | "repoParams">,
  path: string,
  ref: string | undefined,
): Promise<string | undefined> {
  const response = await ignoreNotFound(
    client.request("GET /repos/{owner}/{repo}/contents/{path}", { ...client.repoParams, path, ref }),
  );
  const file = response?.data;
  if (!file || Array.isArray(file) || file.type !== "file") return undefined;
  // GitHub omits the content of a file over 1 MB. That must not be treated as an empty file.
  if (file.encoding !== "base64") throw new UserError(messages.formatFileTooLarge(path));
  return new TextDecoder().decode(Buffer.from(file.content, "base64"));
}
