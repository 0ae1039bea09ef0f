import { Presets, SingleBar } from "cli-progress";
import Table from "cli-table3";

export const printJson = (value: unknown): void => console.log(JSON.stringify(value));

/** Prints untrusted text without terminal control characters. */
export const printText = (text: string): void => console.log(text.replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, ""));

export const formatPercent = (fraction: number): string => `${Math.round(100 * fraction)}%`;

const MAX_CELL_LENGTH = 80;
const BORDERS =
  "top top-mid top-left top-right bottom bottom-mid bottom-left bottom-right left left-mid mid mid-mid right right-mid middle";
const NO_BORDERS = Object.fromEntries(BORDERS.split(" ").map((name) => [name, ""]));

/** Formats `rows` as aligned columns without borders. */
export function formatTable(head: string[], rows: (string | number)[][]): string {
  const style = { head: [], border: [], "padding-left": 0, "padding-right": 2 };
  const lines = new Table({ head, chars: NO_BORDERS, style });
  for (const row of rows) lines.push(row.map(formatCell));
  return lines.toString().replace(/(?<! ) +$/gm, "");
}

/** Truncates untrusted text to one line and removes terminal control characters. */
function formatCell(value: string | number): string {
  const characters = [...String(value).replace(/[\p{Cc}\p{Bidi_Control}]+/gu, " ")];
  return (characters.length > MAX_CELL_LENGTH ? [...characters.slice(0, MAX_CELL_LENGTH - 1), "…"] : characters).join(
    "",
  );
}

/** Draws a progress bar on stderr if it is a terminal. `update` takes the completed fraction. */
export function createProgressBar(label: string): { update(fraction: number): void; stop(): void } {
  const format = `${label} {bar} {percentage}%`;
  const bar = new SingleBar({ format, clearOnComplete: true, linewrap: true }, Presets.shades_classic);
  bar.start(1, 0);
  return bar;
}

/** Runs `steps`, which yields its completed fraction, and shows a progress bar. */
export function runWithProgress<Result>(label: string, steps: Generator<number, Result>): Result {
  const bar = createProgressBar(label);
  try {
    for (let step = steps.next(); ; step = steps.next()) {
      if (step.done) return step.value;
      bar.update(step.value);
    }
  } finally {
    bar.stop();
  }
}
