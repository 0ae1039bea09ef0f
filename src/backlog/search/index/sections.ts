/** The lines of a body by type. Each line in `errors` is also in `prose` or `code`. */
export interface Sections {
  prose: string[];
  code: string[];
  errors: string[];
  /** The headings and checkboxes of an issue form. */
  form: string[];
}

const MAX_BODY_LENGTH = 12_000;
const MAX_LINE_LENGTH = 1000;

const HTML_COMMENT_PATTERN = /<!--[\s\S]*?(?:-->|$)/g;
const MARKUP_PATTERN =
  /<\/?(?:a|b|br|code|details|div|em|h\d|img|li|ol|p|span|strong|summary|ul)\b[^<>]*>|\{html\}|&\w{2,6};|!\[[^\]\n]{0,200}\]\([^)\s]*\)/g;
const FENCE_PATTERN = /^\s*(?:```|~~~)[^`]*$|\{(?:code|noformat)[^{}]*\}|<\/?pre>/g;
const FORM_LINE_PATTERN =
  /^\s*(?:#{1,6} .{0,100}|h\d\. .{0,40}|\*\*[^*]{1,100}\*\*:?|[-*] \[[ xX]\] .*|_No response_)\s*$/;
const ERROR_PATTERN = /error\b|exception\b|panic|assert|fatal|failed|segfault|segmentation|warning:|错误|异常|エラー/i;
const STACK_FRAME_PATTERN = /^\s*(?:at \S.*[:(]|File ".*", line |#?\d+:?\s+(?:0x|\S+\s+0x))/;

/**
 * Classifies the lines of `body` and separates issue form boilerplate. Uses regular expressions, because a Markdown parser
 * would take longer than the rest of indexing and a misclassified line barely affects scores.
 */
export function splitSections(body: string): Sections {
  const sections: Sections = { prose: [], code: [], errors: [], form: [] };
  const text = body
    .replace(HTML_COMMENT_PATTERN, " ")
    .slice(0, MAX_BODY_LENGTH)
    .normalize("NFKC")
    .replace(MARKUP_PATTERN, " ");
  let isFenced = false;
  for (const rawLine of text.split(/\r?\n/)) {
    const wasFenced: boolean = isFenced;
    const line = rawLine.replace(FENCE_PATTERN, () => {
      isFenced = !isFenced;
      return " ";
    });
    if (!isFenced && FORM_LINE_PATTERN.test(line)) {
      sections.form.push(line);
      continue;
    }
    const linePrefix = line.slice(0, MAX_LINE_LENGTH);
    const isFrame = STACK_FRAME_PATTERN.test(linePrefix);
    sections[isFenced || wasFenced || isFrame || /^(?: {4}|\t)/.test(line) ? "code" : "prose"].push(line);
    if (!isFrame && ERROR_PATTERN.test(linePrefix)) sections.errors.push(linePrefix);
  }
  return sections;
}
