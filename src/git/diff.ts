import { shaSchema } from "./change-set.ts";
import type { GitMirror } from "./mirror.ts";

export interface FileDiff {
  path: string;
  /** The same as `path`, unless the file was renamed. */
  oldPath: string;
  status: "added" | "modified" | "deleted" | "renamed";
  /** The git file mode, such as `100644`, or `000000` on the side where the file does not exist. */
  oldMode: string;
  mode: string;
  additions: number;
  deletions: number;
  binary: boolean;
  /** The unified diff, starting at its `diff --git` line. */
  patch: string;
}

const STATUS_BY_CODE: Record<string, FileDiff["status"]> = { A: "added", D: "deleted", R: "renamed" };

/** Returns the per-file differences between two commits or trees. */
export async function computeDiff(mirror: GitMirror, from: string, to: string): Promise<FileDiff[]> {
  await mirror.checkTreeSizes(from, to);
  const format = ["-z", "--raw", "--numstat", "--patch", "--no-ext-diff", "--no-textconv"];
  const { stdout } = await mirror.runGit([
    "diff-tree",
    "-r",
    "-M",
    ...format,
    shaSchema.parse(from),
    shaSchema.parse(to),
  ]);
  return parseDiff(stdout.toString());
}

/** Parses three sections that list files in the same order: `--raw`, `--numstat` and, after an empty field, patches. */
function parseDiff(output: string): FileDiff[] {
  const fields = output.split("\0");
  let index = 0;
  const readField = () => fields[index++] ?? "";

  const files = [];
  while (fields[index]?.startsWith(":")) {
    const [oldMode = "", mode = "", , , rawStatus = ""] = readField().slice(1).split(" ");
    const statusCode = rawStatus.charAt(0);
    const oldPath = readField();
    files.push({ statusCode, oldMode, mode, oldPath, path: statusCode === "R" ? readField() : oldPath });
  }

  const filesWithCounts = files.map((file) => {
    const [added, deleted] = readField().split("\t");
    if (file.statusCode === "R") index += 2;
    return { ...file, additions: Number(added) || 0, deletions: Number(deleted) || 0, binary: added === "-" };
  });

  const text = fields.slice(index + 1).join("\0");
  const patches = text.split(/(?<=\n)(?=diff --git )/);
  return filesWithCounts.map(({ statusCode, ...file }) => ({
    ...file,
    status: STATUS_BY_CODE[statusCode] ?? "modified",
    // Git prints a type change (file to symlink or the reverse) as a deletion followed by an addition.
    patch: patches.splice(0, statusCode === "T" ? 2 : 1).join(""),
  }));
}
