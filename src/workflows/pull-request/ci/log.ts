import { stripAnsi } from "../../../lib/ansi.ts";
import { redactSecrets } from "../../../lib/secrets.ts";

/** Only the last `MAX_LOG_LENGTH` characters are searched, because failures appear at the end of a log. */
const MAX_LOG_LENGTH = 2_000_000;
const TIMESTAMP = /^\uFEFF?\d{4}-\d\d-\d\dT[\d:.]+Z ?/gm;
const STEP_START_MARKER = "##[group]Run ";
const ERROR_MARKER = "##[error]";

/** CI masks its configured secrets. These patterns match secrets that a job derives or fetches, and then prints. */
const NAMED_SECRET =
  /((?:token|secret|passw(?:or)?d|passphrase|credentials?|(?:api|access|private|secret)[_-]?key)["']? ?[=:] ?)(?:"[^"\n]{6,}"|'[^'\n]{6,}'|[^\s"']{6,})/gi;
const AUTHORIZATION = /((?:authorization|cookie)["']?: ?|\bbearer |::add-mask::|--(?:password|token) )\S.*/gi;
const JSON_WEB_TOKEN = /(?<![\w-])eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]*/g;

/** Removes control characters and timestamps from `log`, and redacts anything that resembles a credential. */
export function sanitizeLog(log: string): string {
  const plainText = stripAnsi(log.slice(-MAX_LOG_LENGTH)).replace(/\r\n?/g, "\n").replace(TIMESTAMP, "");
  return redactSecrets(plainText)
    .replace(NAMED_SECRET, "$1[redacted]")
    .replace(AUTHORIZATION, "$1[redacted]")
    .replace(JSON_WEB_TOKEN, "[redacted]");
}

/** Returns the failed steps of a GitHub Actions log, without the setup and cleanup steps around them. */
export function extractFailedSteps(log: string): string {
  const firstErrorIndex = log.indexOf(ERROR_MARKER);
  if (firstErrorIndex < 0) return log;
  const end = log.indexOf("\n", log.lastIndexOf(ERROR_MARKER));
  return log.slice(Math.max(0, log.lastIndexOf(STEP_START_MARKER, firstErrorIndex)), end < 0 ? undefined : end);
}
