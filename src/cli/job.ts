import { createReadStream } from "node:fs";
import { text } from "node:stream/consumers";
import { isSystemError } from "../lib/errors.ts";
import { markdown } from "../lib/safe-markdown.ts";
import { escapeText } from "../markdown/sanitize.ts";
import { MAX_JOB_FILE_LENGTH, type ParsedJobFile, parseJobFile } from "../workflows/triage/job-spec/parse.ts";

/** A character is at most 4 bytes, so this detects an oversized file without reading all of it. */
const MAX_READ_BYTES = 4 * MAX_JOB_FILE_LENGTH;

/** `claw job validate`: fails when any file has a problem. Notices alone do not fail it. */
export async function validateJobs(paths: string[], options: { json?: boolean }): Promise<void> {
  const files = [];
  for (const path of paths) {
    const parsed = await readJobFile(path);
    files.push({ path, ok: parsed.ok, problems: parsed.ok ? [] : parsed.problems, notices: parsed.notices });
  }
  if (options.json) console.log(JSON.stringify({ files }));
  else {
    for (const { path, ok, problems, notices } of files) {
      console.log(`${path}: ${ok ? "ok" : "invalid"}`);
      for (const problem of problems) console.log(`  error: ${problem}`);
      for (const notice of notices) console.log(`  notice: ${notice}`);
    }
  }
  if (files.some(({ ok }) => !ok)) process.exitCode = 1;
}

export async function readJobFile(path: string): Promise<ParsedJobFile> {
  try {
    return parseJobFile(await text(createReadStream(path, { end: MAX_READ_BYTES })), path);
  } catch (error) {
    if (!isSystemError(error)) throw error;
    return { ok: false, problems: [markdown`The file cannot be read (${escapeText(error.message)}).`], notices: [] };
  }
}
