import type { GitMirror } from "./mirror.ts";
import { splitRecords } from "./run-git.ts";
import { SUBMODULE_MODE } from "./trees.ts";

const CONFIG_ENTRY = /^submodule\.(.+)\.(path|url)\n(.*)$/s;

export interface SubmoduleLink {
  path: string;
  commit: string;
  /** As written in `.gitmodules`, so it may be relative to the repository's URL. */
  url: string;
}

/** Lists the submodules of `commit` that have an entry in `.gitmodules`. */
export async function listSubmodules(mirror: GitMirror, commit: string): Promise<SubmoduleLink[]> {
  if (!(await mirror.listFiles(commit)).includes(".gitmodules")) return [];
  const config = await mirror.runGitText(["config", "-z", "--no-includes", "--list", `--blob=${commit}:.gitmodules`], {
    allowedExitCodes: [1, 128],
  });
  const entries = splitRecords(config).map((record) => CONFIG_ENTRY.exec(record) ?? []);
  const findValue = (name: string | undefined, key: string) =>
    entries.find((entry) => entry[1] === name && entry[2] === key)?.[3];

  return splitRecords(await mirror.runGitCached(["ls-tree", "-rz", commit])).flatMap((record) => {
    const [, mode, sha = "", path = ""] = /^(\d+) \w+ (\w+)\t(.*)$/s.exec(record) ?? [];
    if (mode !== SUBMODULE_MODE) return [];
    const url = findValue(entries.find((entry) => entry[2] === "path" && entry[3] === path)?.[1], "url");
    return url ? [{ path, commit: sha, url }] : [];
  });
}
