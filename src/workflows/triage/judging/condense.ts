import { formatCount } from "../../../lib/format.ts";

const FRAME_PATTERN =
  /^\s*(?:at \S|File ".*", line |from \S+:\d+|#\d+\s|\d+:\s|\d+\s+\S+\s+0x|0x[\da-f]{4}|\S+:\d+ \+0x)/;
const LOG_PATTERN =
  /^\W{0,8}(?:(?:\d{4}[-/])?\d\d[-:/]\d\d[-:/ T]\d\d|\d+\.\d+m?s\s|[VDIWE]\/\w|(?:TRACE|DEBUG|INFO|WARN(?:ING)?|ERROR)\b)/;
const FAILURE_PATTERN = /error\b|exception\b|panic|fatal|failed|caused by/i;
const KEPT_LINE_COUNTS = { first: 6, last: 3, failures: 4 };
const MIN_OMITTED_LINE_COUNT = 3;
const MAX_LINE_LENGTH = 240;

function condenseLog(lines: string[]): string[] {
  const { first, last, failures } = KEPT_LINE_COUNTS;
  const middle = lines.slice(first, -last);
  if (middle.length < MIN_OMITTED_LINE_COUNT) return lines;
  const failureLines = [...new Set(middle.filter((line) => FAILURE_PATTERN.test(line)))].slice(0, failures);
  const note = `[${formatCount(middle.length - failureLines.length, "line")} omitted]`;
  return [...lines.slice(0, first), note, ...failureLines, ...lines.slice(-last)].map((line) =>
    line.slice(0, MAX_LINE_LENGTH).toWellFormed(),
  );
}

/** Reduces each long stack trace or log in `text` to its first lines, its failures and its last lines. */
export function condenseLogs(text: string): string {
  const output: string[] = [];
  let logLines: string[] = [];
  for (const line of text.split("\n")) {
    // An indented line continues a frame, as in a Python traceback.
    if (FRAME_PATTERN.test(line) || LOG_PATTERN.test(line) || (logLines.length > 0 && /^\s+\S/.test(line))) {
      logLines.push(line);
    } else {
      output.push(...condenseLog(logLines), line);
      logLines = [];
    }
  }
  return [...output, ...condenseLog(logLines)].join("\n");
}
