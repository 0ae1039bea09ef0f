import { extname } from "node:path";
import { parsePatch, type StructuredPatch, type StructuredPatchHunk } from "diff";
import hljs from "highlight.js/lib/common";
import { html, raw } from "hono/html";
import { LRUCache } from "lru-cache";
import { escapeDeceptiveCharacters } from "../../../markdown/invisible.ts";
import type { Html } from "./components.ts";

// Some highlight.js grammars are slow on pathological input, so text beyond these limits is not highlighted.
const MAX_HIGHLIGHTED_LINE_LENGTH = 300;
const MAX_HIGHLIGHTED_CHARS = 100_000;

const FILE_START = /(?<=\n)(?=diff --git )/;
const BOILERPLATE_HEADER = /^(?:diff --git |index |--- |\+\+\+ |$)/;
const LINE_KINDS: Record<string, string> = { "+": "added", "-": "removed", " ": "context" };

const renderCache = new LRUCache<string, Html>({ maxSize: 4_000_000, sizeCalculation: (_, patch) => patch.length + 1 });

/** Renders every line of a git diff, grouped by file. */
export function renderDiff(patch: string): Html {
  const view = renderCache.get(patch) ?? renderFiles(patch);
  renderCache.set(patch, view);
  return view;
}

function renderFiles(patch: string): Html {
  let remainingChars = MAX_HIGHLIGHTED_CHARS;
  const files = escapeDeceptiveCharacters(patch)
    .split(FILE_START)
    .map((text) => {
      const isHighlighted = text.length <= remainingChars;
      if (isHighlighted) remainingChars -= text.length;
      const file = parseFile(text);
      return file ? renderFile(file, text, isHighlighted) : html`<pre class="card">${text}</pre>`;
    });
  return html`${files}`;
}

/** Returns undefined if the hunk line counts are wrong, as after the redaction of a multi-line secret. */
function parseFile(text: string): StructuredPatch | undefined {
  try {
    const [file, extraFile] = parsePatch(text);
    return extraFile ? undefined : file;
  } catch {
    return undefined;
  }
}

function renderFile({ oldFileName, newFileName, hunks }: StructuredPatch, text: string, isHighlighted: boolean): Html {
  const path = (newFileName === "/dev/null" ? oldFileName : newFileName)?.replace(/^[ab]\//, "") ?? "";
  const extension = extname(path).slice(1);
  const language = isHighlighted && hljs.getLanguage(extension) ? extension : undefined;
  const lines = hunks.flatMap((hunk) => hunk.lines);
  const countLines = (prefix: string) => lines.filter((line) => line.startsWith(prefix)).length;
  // Git's extended headers, which describe modes, renames and binary files.
  const [header = ""] = text.split("\n@@ ", 1);
  const notes = header.split("\n").filter((line) => !BOILERPLATE_HEADER.test(line));
  return html`<details class="card file" open>
    <summary><code>${escapeDeceptiveCharacters(path)}</code><span><ins>+${countLines("+")}</ins> <del>−${countLines("-")}</del></span></summary>
    <div class="lines">
      ${notes.map((note) => html`<div class="note">${note}</div>`)}
      ${hunks.map((hunk) => renderHunk(hunk, language))}
    </div>
  </details>`;
}

function renderHunk({ oldStart, newStart, lines }: StructuredPatchHunk, language: string | undefined): Html {
  let [oldLineNumber, newLineNumber] = [oldStart, newStart];
  const renderedLines = lines.map((line) => {
    const [prefix, text] = [line.charAt(0), line.slice(1)];
    const kind = LINE_KINDS[prefix];
    if (!kind) return html`<div class="note">${line}</div>`;
    const isPlain = !language || text.length > MAX_HIGHLIGHTED_LINE_LENGTH;
    const code = isPlain ? text : raw(hljs.highlight(text, { language }).value);
    return html`<div class="${kind}"><i>${prefix !== "+" && oldLineNumber++}</i><i>${prefix !== "-" && newLineNumber++}</i><code>${code}</code></div>`;
  });
  return html`<div class="note">From line ${newStart}</div>${renderedLines}`;
}
