import { z } from "zod";
import { computeSha256 } from "../../lib/ids.ts";
import { truncateMiddle } from "../../markdown/truncate.ts";
import { buildBashCommand } from "../../sandbox/invocation.ts";
import type { Command } from "../../sandbox/sandbox.ts";
import { defineTool, type Tool, type ToolContext, ToolError } from "../tool.ts";
import { type Replacement, replaceText } from "./replace.ts";
import { type CheckpointRunner, filePathSchema, type TextFileReader } from "./workspace-access.ts";

type Edit = Replacement & { path: string };

// Both scripts take the path in $1 and the content on stdin. Writing in place preserves the file mode and follows
// symbolic links.

/** Writes only if the file's SHA-256 is still $2. */
const WRITE_IF_UNCHANGED_SCRIPT = `
[[ -f $1 && $(sha256sum <"$1") == "$2"* ]] || { echo "it has changed since it was read." >&2; exit 1; }
exec cat >"$1"`;

/** Creates parent directories. Converts line endings to CRLF if the existing file's first line ends in CRLF. */
const WRITE_SCRIPT = String.raw`
[[ -e $1 ]] || mkdir -p -- "$(dirname -- "$1")" || exit
[[ -f $1 ]] && IFS= read -r -n 100000 first <"$1"
[[ $first == *$'\r' ]] && exec sed -z 's/\r\?\n/\r\n/g' >"$1"
exec cat >"$1"`;

export function createEditingTools(runCommand: CheckpointRunner, files: TextFileReader): Tool[] {
  async function writeFile(path: string, command: Command, stdin: string | Buffer, { signal }: ToolContext) {
    const { exitCode, stderr, warning } = await runCommand(command, { stdin, signal });
    if (exitCode !== 0) throw new ToolError(`Could not write ${path}: ${truncateMiddle(stderr.trim(), 1_000)}`);
    return warning;
  }

  async function applyEdit(original: Buffer, { path, ...replacement }: Edit, context: ToolContext) {
    const { content, lines } = replaceText(original, replacement);
    const warning = await writeFile(
      path,
      buildBashCommand(WRITE_IF_UNCHANGED_SCRIPT, path, computeSha256(original)),
      content,
      context,
    );
    files.contentCache.set(path, content);
    const location = lines.length === 1 ? `at line ${lines[0]}` : `in ${lines.length} places`;
    return `Edited ${path} ${location}.${warning}`;
  }

  /** Tries the cached content first: an agent usually edits a file that it just read, and this saves a sandbox call. */
  async function editFile(args: Edit, context: ToolContext) {
    const cachedContent = files.contentCache.get(args.path);
    try {
      if (cachedContent) return await applyEdit(cachedContent, args, context);
    } catch (error) {
      // The cached content may be stale, so retry with the current file.
      if (!(error instanceof ToolError)) throw error;
    }
    return applyEdit(await files.read(args.path), args, context);
  }

  return [
    defineTool({
      name: "edit",
      description: "Replace exact text in a file. `old` must occur once, unless `all` is true.",
      parameters: z.object({ path: filePathSchema, old: z.string(), new: z.string(), all: z.boolean() }),
      readOnly: false,
      formatLabel: ({ path }) => `Editing ${path}`,
      run: editFile,
    }),
    defineTool({
      name: "write",
      description: "Create a file and its parent directories, or replace a whole file. For a part of a file, use edit.",
      parameters: z.object({ path: filePathSchema, content: z.string() }),
      readOnly: false,
      formatLabel: ({ path }) => `Writing ${path}`,
      async run({ path, content }, context) {
        const warning = await writeFile(path, buildBashCommand(WRITE_SCRIPT, path), content, context);
        files.contentCache.set(path, Buffer.from(content));
        return `Wrote ${path}.${warning}`;
      },
    }),
  ];
}
