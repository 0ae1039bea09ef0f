import { readFileSync } from "node:fs";
import { computeSha256 } from "../lib/ids.ts";
import { resolvePackagePath } from "../lib/package-path.ts";
import { redactSecrets } from "../lib/secrets.ts";
import { truncateMiddle } from "../markdown/truncate.ts";
import { extractVisibleText } from "../markdown/visible-text.ts";

const promptCache = new Map<string, string>();

/** Returns the contents of `prompts/NAME.md`. */
export function loadPrompt(name: string): string {
  const text = promptCache.get(name) ?? readFileSync(resolvePackagePath(`prompts/${name}.md`), "utf8").trim();
  promptCache.set(name, text);
  return text;
}

/**
 * Delimits untrusted `text` as data for the model. The tag contains a hash of `text`, so `text` cannot contain its own
 * closing tag and needs no escaping. The output is deterministic, which preserves the prompt cache.
 */
export function wrapUntrustedText(label: string, text: string): string {
  const tag = `untrusted-${computeSha256(text).slice(0, 16)}`;
  return `<${tag} source="${label.replace(/["<>\s]+/g, " ")}">\n${text}\n</${tag}>`;
}

/** Returns only the text that is visible on GitHub, without secrets, so that hidden markup cannot influence the model. */
export const toModelText = (markdown: string, maxLength: number): string =>
  truncateMiddle(redactSecrets(extractVisibleText(markdown)), maxLength);
