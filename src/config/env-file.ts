import { existsSync, readFileSync } from "node:fs";
import { parse } from "dotenv";
import { getErrorMessage } from "../lib/errors.ts";
import { OperatorError } from "../lib/user-error.ts";

export const ENV_FILE = ".env";

const UNQUOTED_ASSIGNMENT = /^[ \t]*(?:export[ \t]+)?[\w.-]+[ \t]*=[ \t]*[^\s'"`].*/gm;

export type Variables = Record<string, string | undefined>;

export function parseVariables(bytes: Uint8Array): Variables {
  if (bytes.includes(0)) throw new OperatorError(`${ENV_FILE} is not plain text. Save it as UTF-8.`);
  // As in a shell, `#` starts a comment only after whitespace. dotenv would cut the value at any `#`, so it is masked.
  const text = new TextDecoder().decode(bytes).replace(UNQUOTED_ASSIGNMENT, (line) => line.replace(/(?<=\S)#/g, "\0"));
  // `util.parseEnv` drops the variable that follows an indented comment or a whitespace-only line.
  return Object.fromEntries(Object.entries(parse(text)).map(([name, value]) => [name, value.replaceAll("\0", "#")]));
}

function readEnvFile(): Buffer {
  try {
    return readFileSync(ENV_FILE);
  } catch (error) {
    throw new OperatorError(`Cannot read ${ENV_FILE}: ${getErrorMessage(error)}`);
  }
}

/** Returns the variables of `.env` in the working directory, overridden by `process.env`, which is not modified. */
export function readVariables(): Variables {
  const fileVariables = existsSync(ENV_FILE) ? parseVariables(readEnvFile()) : {};
  // An empty variable counts as unset, so it does not override the file.
  return Object.fromEntries(
    [...Object.entries(fileVariables), ...Object.entries(process.env)].filter(([, value]) => value?.trim()),
  );
}
