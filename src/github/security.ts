import { findSecrets } from "../lib/secrets.ts";
import { stripInvisible } from "../markdown/invisible.ts";
import { extractVisibleText } from "../markdown/visible-text.ts";
import { type Item, isBot } from "./items.ts";
import { hasSecurityLabel } from "./labels.ts";

type AuthoredText = { author: string; body: string };
type Discussion = Pick<Item, "title" | "body" | "labels"> & { comments: AuthoredText[]; reviewTexts?: AuthoredText[] };

/** Bounds the parsing time for one item. With more matching texts, the item is sensitive even if all are hidden. */
const MAX_PARSED_TEXTS = 2;

const SENSITIVE_TITLE_PATTERN =
  /^\W*security\s*[:\])]|\b(?:vulnerab(?:le|ility|ilities)|exploitable|RCE|XSS|SSRF|XXE)\b/i;
const SENSITIVE_TEXT_PATTERNS = [
  /\b(?:CVE-\d{4}-\d{4,}|GHSA(?:-[a-z\d]{4}){3})\b/i,
  /\b(?:remote|arbitrary) (?:code|command) execution\b/i,
  /\b(?:SQL|command|shell) injection\b/i,
  /\b(?:authentication|authori[sz]ation|auth) bypass\b/i,
  /\b(?:privilege escalation|sandbox escape|cross-site scripting|path traversal|account takeover)\b/i,
];

const matchesSensitiveText = (text: string): boolean =>
  SENSITIVE_TEXT_PATTERNS.some((pattern) => pattern.test(text)) || findSecrets(text).length > 0;

/** Ignores a match in hidden markup, such as an issue template's instructions. Only texts that match are parsed. */
function hasSensitiveText(texts: string[]): boolean {
  const matchingTexts = texts.filter((text) => matchesSensitiveText(stripInvisible(text)));
  return (
    matchingTexts.length > MAX_PARSED_TEXTS ||
    matchingTexts.some((text) => matchesSensitiveText(extractVisibleText(text)))
  );
}

const listUserTexts = (comments: AuthoredText[]): string[] =>
  comments.filter(({ author }) => !isBot(author)).map(({ body }) => body);

export const hasSensitiveComment = (comments: AuthoredText[]): boolean => hasSensitiveText(listUserTexts(comments));

/**
 * Detects obvious security reports, which are excluded before any model call. The model flags the others. The word
 * "security" in a body is ignored, because many issue templates contain it.
 */
export function isSecuritySensitive({ title, body, labels, comments, reviewTexts = [] }: Discussion): boolean {
  return (
    hasSecurityLabel(labels) ||
    SENSITIVE_TITLE_PATTERN.test(title) ||
    matchesSensitiveText(title) ||
    hasSensitiveText([body, ...listUserTexts([...comments, ...reviewTexts])])
  );
}
