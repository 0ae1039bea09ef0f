import type { ChangeSet } from "../../git/change-set.ts";
import { computeChange, listChangeEntries } from "../../git/changes.ts";
import type { GitMirror } from "../../git/mirror.ts";
import { buildTree, writeBlob } from "../../git/trees.ts";
import { PACKAGE_REGISTRIES } from "../../sandbox/sandbox.ts";
import { isManifest } from "../project/manifests.ts";
import { readTextFile } from "../project/project.ts";

const MIRROR_VARIABLE = /registry|index|goproxy|mirror/i;
const PYTHON_VARIABLE = /^(?:pip|uv|poetry|pdm)/i;
/** The path of a distribution on PyPI, which mirrors keep after their own prefix. */
const PYPI_FILE_PATH = String.raw`[^\s"']*?/([\da-f]{2}/[\da-f]{2}/[\da-f]{60}/)`;

/** A package mirror that the operator configured for sandboxes. */
export interface PackageMirror {
  variable: string;
  url: URL;
}

export function listPackageMirrors(sandboxEnv: Readonly<Record<string, string>> = {}): PackageMirror[] {
  return Object.entries(sandboxEnv).flatMap(([variable, value]) => {
    const url = MIRROR_VARIABLE.test(variable) ? URL.parse(value.split(/[,| ]/, 1).join("")) : null;
    return url?.host && !PACKAGE_REGISTRIES.includes(url.host) ? [{ variable, url }] : [];
  });
}

/** Replaces the addresses of `packageMirrors` in `text` with those of the public registries. */
function replaceMirrorUrls(text: string, packageMirrors: readonly PackageMirror[]): string {
  // One mirror's URL may be a prefix of another's.
  const longestFirst = packageMirrors.toSorted((left, right) => right.url.href.length - left.url.href.length);
  return longestFirst.reduce((result, { variable, url }) => {
    const prefix = url.href.replace(/\/$/, "");
    if (!PYTHON_VARIABLE.test(variable))
      return /npm|yarn|bun/i.test(variable) ? result.replaceAll(`${prefix}/`, "https://registry.npmjs.org/") : result;
    return result
      .replace(
        new RegExp(RegExp.escape(url.origin) + PYPI_FILE_PATH, "g"),
        "https://files.pythonhosted.org/packages/$1",
      )
      .replace(new RegExp(`${RegExp.escape(prefix)}/?(?=["'\\s])`, "g"), "https://pypi.org/simple");
  }, text);
}

/** Rewrites the lockfiles of `change` for the public registries, except for a mirror that the base's file names too. */
export async function removeMirrorUrls(
  mirror: GitMirror,
  change: ChangeSet,
  packageMirrors: readonly PackageMirror[],
): Promise<ChangeSet> {
  if (packageMirrors.length === 0) return change;
  const entries = await listChangeEntries(mirror, change);
  const rewrittenEntries = [];
  for (const entry of entries.filter(({ path, sha, mode }) => sha && mode.startsWith("100") && isManifest(path))) {
    const baseText = (await readTextFile(mirror, change.base, entry.path)) ?? "";
    const text = (await readTextFile(mirror, change.tree, entry.path)) ?? "";
    const publicText = replaceMirrorUrls(
      text,
      packageMirrors.filter(({ url }) => !baseText.includes(url.host)),
    );
    if (publicText !== text) rewrittenEntries.push({ ...entry, sha: await writeBlob(mirror, publicText) });
  }
  if (rewrittenEntries.length === 0) return change;
  return computeChange(mirror, change.base, await buildTree(mirror, change.tree, rewrittenEntries));
}

/** Lists the manifests and lockfiles in which `change` introduces the address of a mirror. */
export async function listMirrorLeaks(
  mirror: GitMirror,
  change: ChangeSet,
  packageMirrors: readonly PackageMirror[],
): Promise<string[]> {
  const paths = [];
  for (const { path } of packageMirrors.length > 0 ? await listChangeEntries(mirror, change) : []) {
    if (!isManifest(path)) continue;
    const [baseText, text] = [
      await readTextFile(mirror, change.base, path),
      await readTextFile(mirror, change.tree, path),
    ];
    if (packageMirrors.some(({ url }) => text?.includes(url.host) && !baseText?.includes(url.host))) paths.push(path);
  }
  return paths;
}
