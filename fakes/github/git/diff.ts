import type { GitStore } from "./store.ts";

const EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
const STATUSES = { A: "added", D: "removed", M: "modified", R: "renamed", T: "changed" };

export function getRawDiff(git: GitStore, from: string | undefined, to: string): string {
  return git.memoize(`diff ${from} ${to}`, () => git.tryRun(["diff", "-M", from || EMPTY_TREE, to]).stdout.toString());
}

/** Lists the changed files in the REST API's format. A binary file has no `patch`. */
export function listChangedFiles(git: GitStore, from: string | undefined, to: string): any[] {
  return git.memoize(`files ${from} ${to}`, () => {
    const fields = git.run(["diff", "-M", "--raw", "-z", "--no-abbrev", from || EMPTY_TREE, to]).split("\0");
    const sections = getRawDiff(git, from, to)
      .split(/^diff --git /m)
      .slice(1);
    const files = [];
    while (fields.length > 1) {
      const [, , oldSha, newSha, [status]] = fields.shift().split(" ");
      const previous_filename = status === "R" ? fields.shift() : undefined;
      // Git prints a type change as two sections: a removal and an addition.
      const patch =
        sections
          .splice(0, status === "T" ? 2 : 1)
          .map(extractHunks)
          .join("\n") || undefined;
      const [additions, deletions] = [/^\+/gm, /^-/gm].map((sign) => patch?.match(sign)?.length ?? 0);
      const file = { sha: status === "D" ? oldSha : newSha, filename: fields.shift(), status: STATUSES[status] };
      files.push({ ...file, additions, deletions, changes: additions + deletions, patch, previous_filename });
    }
    return files;
  });
}

const extractHunks = (section: string) => /^@@ .*/ms.exec(section)?.[0].replace(/\n$/, "") ?? "";

/** Returns the hunk of `patch` that contains `line` on the old (LEFT) or new (RIGHT) `side`. */
export function findHunk(patch = "", line: number, side: string) {
  return patch.split(/^(?=@@ )/m).find((hunk) => {
    const [, start, count = 1] =
      (side === "LEFT" ? /^@@ -(\d+)(?:,(\d+))?/ : /^@@ \S+ \+(\d+)(?:,(\d+))?/).exec(hunk) ?? [];
    return line >= Number(start) && line < Number(start) + Number(count);
  });
}

export const sumField = (files: any[], field: string) => files.reduce((sum, file) => sum + file[field], 0);
