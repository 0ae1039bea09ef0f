import { z } from "zod";
import { truncateMiddle } from "../../markdown/truncate.ts";
import { buildBashCommand } from "../../sandbox/invocation.ts";
import { WORK_TREE } from "../../sandbox/workspace/scripts.ts";
import { defineTool, type Tool, ToolError } from "../tool.ts";
import { createArgumentSchema, filePathSchema, type OpenWorkspace, type TextFileReader } from "./workspace-access.ts";

const DEFAULT_PAGE_LINE_COUNT = 400;
const MAX_PAGE_LENGTH = 40_000;
const MAX_LINE_LENGTH = 2_000;
const MAX_MATCHES = 200;

const readParametersSchema = z.object({
  path: filePathSchema,
  from: z.int32().min(1).nullable().describe("First line; null for 1"),
  lines: z.int32().min(1).nullable().describe(`null for ${DEFAULT_PAGE_LINE_COUNT}`),
});

export const createReadTool = (files: TextFileReader): Tool =>
  defineTool({
    name: "read",
    description: "Read a text file, with line numbers. Paths are relative to the repository root.",
    parameters: readParametersSchema,
    readOnly: true,
    formatLabel: ({ path }) => `Reading ${path}`,
    async run({ path, from, lines }) {
      const text = new TextDecoder().decode(await files.read(path));
      return formatPage(text, from ?? 1, lines ?? DEFAULT_PAGE_LINE_COUNT);
    },
  });

function formatPage(text: string, from: number, lineCount: number): string {
  if (text === "") return "The file is empty.";
  const lines = text.replace(/\r?\n$/, "").split(/\r?\n/);
  if (from > lines.length) throw new ToolError(`The file ends at line ${lines.length}.`);
  let output = "";
  let lineNumber = from;
  for (const line of lines.slice(from - 1, from - 1 + lineCount)) {
    if (output.length > MAX_PAGE_LENGTH) break;
    output += `${lineNumber++}\t${truncateMiddle(line, MAX_LINE_LENGTH)}\n`;
  }
  return lineNumber > lines.length
    ? output
    : `${output}[The file has ${lines.length} lines. Continue from ${lineNumber}.]`;
}

// Truncating inside the sandbox avoids transferring megabytes for a broad pattern, and ends the search early.
const TRUNCATED_GIT_SCRIPT = `git -c core.quotePath=false "$@" | cut -b 1-400 | head -n ${MAX_MATCHES + 1}`;

const searchParametersSchema = z.object({
  pattern: createArgumentSchema(4_096).nullable().describe("PCRE; (?i) ignores case. null lists file names"),
  path: filePathSchema.nullable().describe("File, directory or glob, such as *.py; null for all"),
});

export const createSearchTool = (open: OpenWorkspace): Tool =>
  defineTool({
    name: "search",
    description: "Find lines by regular expression, or list files. Skips files that git ignores.",
    parameters: searchParametersSchema,
    readOnly: true,
    formatLabel: ({ pattern, path }) => (pattern ? `Searching for ${pattern}` : `Listing ${path ?? "files"}`),
    async run({ pattern, path }, { signal }) {
      const gitArgs = pattern
        ? ["grep", "--untracked", "--no-color", "-nIP", "-e", pattern]
        : ["ls-files", "--cached", "--others", "--exclude-standard"];
      // In a default pathspec `*` matches `/`; in a `:(glob)` pathspec `**/` matches zero directories. Models expect
      // both.
      const paths = path ? [path, `:(glob)${path}`] : [];
      const { sandbox } = await open();
      const command = buildBashCommand(TRUNCATED_GIT_SCRIPT, ...gitArgs, "--", ...paths);
      const { stdout, stderr, timedOut } = await sandbox.run(command, { cwd: WORK_TREE, signal, timeoutMs: 60_000 });
      if (timedOut) throw new ToolError("The search took too long. Simplify the pattern, or narrow the path.");
      if (stdout === "" && stderr !== "") {
        throw new ToolError(`Correct the pattern or the path: ${truncateMiddle(stderr, 1_000)}`);
      }
      if (stdout === "") return "Nothing found.";
      const matches = stdout.trimEnd().split(/\r?\n/);
      const truncationNotice =
        matches.length > MAX_MATCHES ? ["[There are more. Narrow the pattern or the path.]"] : [];
      return [...matches.slice(0, MAX_MATCHES), ...truncationNotice].join("\n");
    },
  });
