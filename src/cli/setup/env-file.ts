import { existsSync, readFileSync, realpathSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { ENV_FILE, parseVariables, readVariables } from "../../config/env-file.ts";
import { getErrorMessage } from "../../lib/errors.ts";
import { OperatorError } from "../../lib/user-error.ts";

/** Maps each byte to one character, so that the file's existing content is written back unchanged. */
const BYTE_ENCODING = "latin1";

/** Adds `values` to `file` atomically, and sets the file's mode to 0600. */
export function saveVariables(file: string, values: Record<string, string>): void {
  const path = existsSync(file) ? realpathSync(file) : file;
  const temporaryPath = `${path}.${process.pid}.tmp`;
  try {
    const before = existsSync(path) ? readFileSync(path, BYTE_ENCODING) : "";
    const after = Object.entries(values).reduce((text, [name, value]) => setVariable(text, name, value), before);
    writeFileSync(temporaryPath, after, { encoding: BYTE_ENCODING, mode: 0o600, flag: "wx", flush: true });
    renameSync(temporaryPath, path);
  } catch (error) {
    rmSync(temporaryPath, { force: true });
    throw new OperatorError(`Cannot write ${file}. ${getErrorMessage(error)}`, { cause: error });
  }
}

/** Fills in an empty `NAME=` line, or appends a line, which overrides earlier ones. No existing value is removed. */
function setVariable(text: string, name: string, value: string): string {
  const readValue = (candidate: string) => parseVariables(Buffer.from(candidate, BYTE_ENCODING))[name];
  if (readValue(text) === value) return text;
  const line = Buffer.from(`${name}=${quoteValue(value)}`).toString(BYTE_ENCODING);
  const newline = text.includes("\r\n") ? "\r\n" : "\n";
  const terminated = text === "" || text.endsWith("\n") ? text : text + newline;
  const note = readValue(text) ? `# This replaces the ${name} above.${newline}` : "";
  const filled = text.replace(new RegExp(`^${name}=[ \\t]*$`, "m"), () => line);
  const result = [filled, `${terminated}${note}${line}${newline}`].find((candidate) => readValue(candidate) === value);
  if (result === undefined)
    throw new Error(`${name} cannot be written so that it parses to the same value. Add it manually.`);
  return result;
}

/** Quotes only when necessary, because `docker run --env-file` treats quotes as part of the value. */
function quoteValue(value: string): string {
  if (!/[#'"`$]/.test(value)) return value;
  return value.includes("'") ? `"${value}"` : `'${value}'`;
}

/** Writes `values` to `.env` immediately, so that setup can be interrupted at any question. */
export function saveToEnvFile(values: Record<string, string>): void {
  saveVariables(ENV_FILE, values);
  const variables = readVariables();
  const shadowed = Object.keys(values).filter((name) => variables[name] !== values[name]);
  if (shadowed.length > 0) {
    const names = shadowed.join(" ");
    throw new OperatorError(
      `Saved, but your shell's variables override ${ENV_FILE}. Run \`unset ${names}\`, then run \`claw setup\` again.`,
    );
  }
}
