import { formatUnknownKey, formatValidationErrors, limitErrorLines } from "../../../config/validation-errors.ts";
import { parseYaml } from "../../../config/yaml.ts";
import { isSameLogin } from "../../../github/repo.ts";
import { findClosestMatch } from "../../../lib/closest-match.ts";
import type { SafeMarkdown } from "../../../lib/safe-markdown.ts";
import { UserError } from "../../../lib/user-error.ts";
import * as messages from "./messages.ts";
import { listJobSpecNotices } from "./restrictions.ts";
import { FRONT_MATTER_KEYS, frontMatterSchema, type JobSpec, listJobSpecItems, MAX_TRIAGE_ITEMS } from "./schema.ts";

export const MAX_JOB_FILE_LENGTH = 256_000;

const FRONT_MATTER_PATTERN = /^(\s*---[ \t]*\n(?:[\s\S]*?\n)??)(?:---|\.\.\.)[ \t]*(?:\n|$)/;
const ITEM_URL_PATTERN =
  /^(?:https:\/\/[^/]+\/([\w.-]+\/[\w.-]+)\/(?:issues|pull)\/|([\w.-]+\/[\w.-]+)#)(\d+)(?:[/?#].*)?$/;

export type ParsedJobFile = { notices: SafeMarkdown[] } & (
  | { ok: true; job: JobSpec }
  | { ok: false; problems: SafeMarkdown[] }
);

/** Parses a job file: YAML front matter, followed by guidance for the model. */
export function parseJobFile(text: string, path: string): ParsedJobFile {
  try {
    const { keys, body } = splitFile(text);
    return validateFrontMatter(keys, body, path);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { ok: false, problems: [error.message], notices: [] };
  }
}

function splitFile(text: string): { keys: Record<string, unknown>; body: string } {
  if (text.length > MAX_JOB_FILE_LENGTH) throw new UserError(messages.formatFileTooLong(MAX_JOB_FILE_LENGTH));
  if (text.includes("\0")) throw new UserError(messages.NOT_UTF8);
  const source = text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
  // The opening `---` is kept in `yaml`, so that line numbers in errors match the file.
  const [frontMatter, yaml] = FRONT_MATTER_PATTERN.exec(source) ?? [];
  if (frontMatter === undefined || yaml === undefined) {
    throw new UserError(messages.FRONT_MATTER_MISSING);
  }
  const keys = parseYaml(quoteGeneratedRefs(yaml)) ?? {};
  if (typeof keys !== "object" || Array.isArray(keys)) throw new UserError(messages.FRONT_MATTER_NOT_A_MAPPING);
  return { keys: { ...keys }, body: source.slice(frontMatter.length).trim() };
}

/** Clownfish's auto-merge generator writes unquoted `#N` references, which YAML would parse as comments. */
function quoteGeneratedRefs(yaml: string): string {
  return /^source: pr_automerge$/m.test(yaml) ? yaml.replace(/^( +- )(#\d+)$/gm, '$1"$2"') : yaml;
}

function validateFrontMatter(keys: Record<string, unknown>, body: string, path: string): ParsedJobFile {
  const unknownKeys = Object.keys(keys).filter((key) => !FRONT_MATTER_KEYS.includes(key));
  // A typo is an error, because ignoring a misspelled restriction would make the job more permissive than intended.
  const misspelledKeys = unknownKeys.filter((key) => findClosestMatch(key, FRONT_MATTER_KEYS));
  const ignoredKeys = unknownKeys.filter((key) => !misspelledKeys.includes(key));
  const notices = limitErrorLines(ignoredKeys.map(messages.formatIgnoredKey));
  const problems = limitErrorLines(misspelledKeys.map((key) => formatUnknownKey([key], FRONT_MATTER_KEYS)));

  const knownValues = Object.fromEntries(FRONT_MATTER_KEYS.map((key) => [key, resolveLocalRefs(key, keys)]));
  const { data, error } = frontMatterSchema.safeParse(knownValues);
  if (error) problems.push(...formatValidationErrors(error, frontMatterSchema, knownValues));
  const itemCount = data ? listJobSpecItems(data).length : 0;
  if (itemCount > MAX_TRIAGE_ITEMS) problems.push(messages.formatTooManyItems(itemCount, MAX_TRIAGE_ITEMS));
  if (!data || problems.length > 0) return { ok: false, problems, notices };
  return { ok: true, job: { ...data, path, body }, notices: [...notices, ...listJobSpecNotices(data)] };
}

/** Converts references to the job's own repository to numbers. References to other repositories fail validation. */
function resolveLocalRefs(key: string, keys: Record<string, unknown>): unknown {
  const value = keys[key];
  if (!Array.isArray(value) || !/^canonical$|^candidates$|_refs$/.test(key)) return value;
  const repo = typeof keys.repo === "string" ? keys.repo.toLowerCase() : undefined;
  return value.map((entry) => {
    const [, urlRepo, referenceRepo, number] = (typeof entry === "string" && ITEM_URL_PATTERN.exec(entry)) || [];
    return number && (urlRepo ?? referenceRepo)?.toLowerCase() === repo ? number : entry;
  });
}

/** Returns the job spec, or throws a `UserError` that lists the file's problems. */
export function requireValidJobSpec(parsed: ParsedJobFile, path: string): JobSpec {
  if (parsed.ok) return parsed.job;
  throw new UserError(messages.formatInvalidFile(path, parsed.problems));
}

export function requireRunnableJobSpec(job: JobSpec, repoFullName: string): void {
  if (!isSameLogin(job.repo, repoFullName)) {
    throw new UserError(messages.formatWrongRepository(job.path, job.repo, repoFullName));
  }
  if (listJobSpecItems(job).length === 0) {
    throw new UserError(messages.formatNoItems(job.path));
  }
}
