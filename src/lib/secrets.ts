import { createHash, timingSafeEqual } from "node:crypto";
import type { SafeMarkdown } from "./safe-markdown.ts";

const REDACTED = "[redacted]";
/** A shorter secret would match inside ordinary words, and redacting those would reveal it. */
const MIN_SECRET_LENGTH = 6;
const PLACEHOLDER = /example|x{8}|0{12}|\*{4}/i;

/** Only credentials with a distinctive format: entropy-based detection reports every hash. */
const CREDENTIAL_PATTERNS: Record<string, RegExp> = {
  "private key":
    /-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:[\s"'+]|\\[rn]|[\w-]{1,20}: .{1,80}\n){0,40}[A-Za-z\d+/]{40}(?:[\w+/=\s\\"']*-----END [A-Z ]{1,40}-----|[\w+/=\r\n\\]*)/g,
  "GitHub token": /\b(?:gh[pousr]_[A-Za-z\d]{36,}|ghs_\d+_[\w.-]{36,}|github_pat_\w{60,})/g,
  "GitLab token": /\bglpat-[\w-]{20,}/g,
  "Anthropic key": /\bsk-ant-[a-z]+\d\d-[\w-]{40,}/g,
  "OpenAI key": /\bsk-(?:(?:proj|svcacct|admin)-[\w-]{40,}|[A-Za-z\d]{40,})/g,
  "E2B key": /\be2b_[a-f\d]{32,}/g,
  "Telegram bot token": /(?<!\d)\d{6,12}:AA[\w-]{32,}/g,
  "AWS access key": /\b(?:AKIA|ASIA)[A-Z2-7]{16}\b/g,
  "Google API key": /\bAIza[\w-]{35}(?![\w-])/g,
  "Slack token": /\bxox[abeprs]-\d+-[A-Za-z\d-]{20,}/g,
  "Slack webhook": /\bhooks\.slack\.com\/services\/T\w+\/B\w+\/\w{20,}/g,
  "Stripe key": /\b[rs]k_live_[A-Za-z\d]{20,}/g,
  "npm token": /\bnpm_[A-Za-z\d]{36}\b/g,
  "PyPI token": /\bpypi-AgE[\w-]{50,}/g,
  "Hugging Face token": /\bhf_[A-Za-z]{34}\b/g,
};

/** Redacted from logs, but too common in tests and examples for `findSecrets` to report. */
const URL_PASSWORD = /(?<=:\/\/[^\s:/@]{0,100}:)[^\s/@]+(?=@)/g;

/** Returns the kinds of credential found in `text`, such as "GitHub token", never the values. */
export function findSecrets(text: string): string[] {
  return Object.entries(CREDENTIAL_PATTERNS)
    .filter(([, pattern]) => text.match(pattern)?.some((match) => !PLACEHOLDER.test(match)))
    .map(([kind]) => kind);
}

/** Redacts `knownSecrets`, known credential formats and passwords in URLs. */
export function redactSecrets(text: SafeMarkdown, knownSecrets?: readonly string[]): SafeMarkdown;
export function redactSecrets(text: string, knownSecrets?: readonly string[]): string;
export function redactSecrets(text: string, knownSecrets: readonly string[] = []): string {
  const encodings = knownSecrets
    .filter((secret) => secret.length >= MIN_SECRET_LENGTH)
    .flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1), encodeURIComponent(secret)])
    .sort((a, b) => b.length - a.length);
  return [...encodings, ...Object.values(CREDENTIAL_PATTERNS), URL_PASSWORD].reduce<string>(
    (redacted, secret) => redacted.replaceAll(secret, REDACTED),
    text,
  );
}

/** Compares in constant time. Hashing first also hides the length of `expected`. */
export function isSameSecret(actual: string, expected: string): boolean {
  const computeHash = (text: string) => createHash("sha256").update(text).digest();
  return timingSafeEqual(computeHash(actual), computeHash(expected));
}
