import { assumeSafe, type Interpolable, type SafeMarkdown } from "./safe-markdown.ts";

const conjunction = new Intl.ListFormat("en-GB", { type: "conjunction" });
const disjunction = new Intl.ListFormat("en-GB", { type: "disjunction" });

const UNITS = [
  ["d", 86_400],
  ["h", 3_600],
  ["min", 60],
  ["s", 1],
] as const;

/** "1 issue", "1,200 pull requests", "2 replies". */
export function formatCount<Noun extends string>(count: number, noun: Noun & Interpolable<Noun>): SafeMarkdown {
  return assumeSafe(`${count.toLocaleString("en-US")} ${count === 1 ? noun : pluralizeNoun(noun)}`);
}

/** "a, b and c". */
export function formatList(items: readonly SafeMarkdown[]): SafeMarkdown {
  return assumeSafe(conjunction.format(items));
}

/** A Markdown list with one `- ` line for each item. */
export function formatBulletList(items: readonly SafeMarkdown[]): SafeMarkdown {
  return assumeSafe(items.map((item) => `- ${item}`).join("\n"));
}

/** "#1, #2 and #3". */
export function formatItemRefs(numbers: readonly number[]): SafeMarkdown {
  return assumeSafe(conjunction.format(numbers.map((number) => `#${number}`)));
}

/** "a, b or c". */
export function formatAlternatives(choices: readonly SafeMarkdown[]): SafeMarkdown;
export function formatAlternatives(choices: readonly string[]): string;
export function formatAlternatives(choices: readonly string[]): string {
  return disjunction.format(choices);
}

/** "850 ms", "42 s", "3 min 5 s", "2 h": the largest unit, and the next one unless it is zero. */
export function formatDuration(ms: number): SafeMarkdown {
  if (Math.round(ms) < 1000) return assumeSafe(`${Math.max(0, Math.round(ms))} ms`);
  let seconds = Math.round(ms / 1000);
  const largestUnitIndex = UNITS.findIndex(([, unitSeconds]) => unitSeconds <= seconds);
  return assumeSafe(
    UNITS.slice(largestUnitIndex, largestUnitIndex + 2)
      .flatMap(([unit, unitSeconds]) => {
        const amount = Math.floor(seconds / unitSeconds);
        seconds %= unitSeconds;
        return amount > 0 ? [`${amount} ${unit}`] : [];
      })
      .join(" "),
  );
}

/** Replaces each run of whitespace, including line breaks, with one space, and trims the result. */
export const collapseWhitespace = (text: string): string => text.replace(/\s+/g, " ").trim();

function pluralizeNoun(noun: string): string {
  if (/[^aeiou]y$/.test(noun)) return `${noun.slice(0, -1)}ies`;
  return /(?:s|x|z|ch|sh)$/.test(noun) ? `${noun}es` : `${noun}s`;
}
