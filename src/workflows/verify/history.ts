// Queries on the commits and version tags in a git mirror.
import { shaSchema } from "../../git/change-set.ts";
import { parseTags } from "../../git/history.ts";
import type { GitMirror } from "../../git/mirror.ts";
import { splitRecords } from "../../git/run-git.ts";
import { VERSION_PATTERN } from "../triage/cluster/resolution.ts";
import type { Commit } from "./bisect.ts";

export interface VersionTag {
  name: string;
  commit: string;
  /** The commit's date, in epoch milliseconds. */
  committedAt: number;
}

/** A version with any prerelease suffix, as in `1.2.0-rc.1` or `1.2.0b1`. */
const FULL_VERSION_PATTERN = new RegExp(
  String.raw`${VERSION_PATTERN.source}(?:[-.]?(?:alpha|beta|rc|pre|dev|next|[ab](?=\d))[.-]?\d*)?`,
  "gi",
);

const listVersions = (text: string): string[] => text.toLowerCase().match(FULL_VERSION_PATTERN) ?? [];

const isPrerelease = ({ name }: VersionTag): boolean => /[a-z]/.test(listVersions(name)[0] ?? "");

async function listRevisions(mirror: GitMirror, options: string[], revisions: string[]): Promise<string[]> {
  const input = revisions.map((revision) => `${revision}\n`).join("");
  return splitRecords(await mirror.runGitText(["rev-list", ...options, "--stdin"], { input }), "\n");
}

/** Lists the tags whose name contains a version number, oldest first, and fetches their commits. */
export async function listVersionTags(mirror: GitMirror): Promise<VersionTag[]> {
  const tags = parseTags(await mirror.listRemoteTags())
    .map(({ ref, commit }) => ({ name: ref.replace("refs/tags/", ""), commit }))
    .filter(({ name }) => listVersions(name).length > 0);
  const commits = tags.map(({ commit }) => commit);
  await mirror.fetchObjects(commits);
  const lines = commits.length > 0 ? await listRevisions(mirror, ["--no-walk", "--timestamp"], commits) : [];
  const dates = new Map(lines.map((line) => [line.slice(-40), Number.parseInt(line, 10) * 1000]));
  return tags
    .flatMap((tag) => {
      const committedAt = dates.get(tag.commit);
      return committedAt === undefined ? [] : [{ ...tag, committedAt }];
    })
    .sort((a, b) => a.committedAt - b.committedAt || a.name.localeCompare(b.name, "en", { numeric: true }));
}

/** Returns the tags whose version `text` names, in the order of `tags`. `1.2` also names `1.2.0`. */
export function findNamedTags(tags: VersionTag[], text: string): VersionTag[] {
  const versions = new Set(listVersions(text).flatMap((version) => [version, `${version}.0`]));
  return tags.filter(({ name }) => versions.has(listVersions(name)[0] ?? ""));
}

/** Returns the commit that was the tip of `tip`'s branch at `date`, or the root commit if all of them are later. */
export async function findCommitAtDate(mirror: GitMirror, tip: string, date: string): Promise<string> {
  const seconds = Math.floor(Date.parse(date) / 1000);
  const [commit] = await listRevisions(mirror, ["--first-parent", "--max-count=1", `--min-age=${seconds}`], [tip]);
  return shaSchema.parse(commit ?? (await listRevisions(mirror, ["--first-parent", "--max-parents=0"], [tip]))[0]);
}

export async function listFirstParents(mirror: GitMirror, oldCommit: string, newCommit: string): Promise<Commit[]> {
  const lines = await listRevisions(mirror, ["--first-parent", "--reverse", "--parents"], [`^${oldCommit}`, newCommit]);
  return lines.map((line) => {
    const [sha = "", ...parents] = line.split(" ");
    return { sha, parents };
  });
}

/** Lists the commits of the stable releases among the ancestors of `commit`, newest first. */
export async function listEarlierReleases(mirror: GitMirror, tags: VersionTag[], commit: string): Promise<string[]> {
  const releaseCommits = new Set(tags.filter((tag) => !isPrerelease(tag)).map((tag) => tag.commit));
  const ancestors = await listRevisions(mirror, ["--topo-order", "--skip=1"], [commit]);
  return ancestors.filter((sha) => releaseCommits.has(sha));
}

/** Returns the name of the oldest stable release that contains `commit`, or else of the oldest prerelease. */
export async function findFirstTag(mirror: GitMirror, tags: VersionTag[], commit: string): Promise<string | undefined> {
  const revisions = [`^${commit}`, ...tags.map((tag) => tag.commit)];
  const descendants = new Set([commit, ...(await listRevisions(mirror, ["--ancestry-path"], revisions))]);
  const containingTags = tags.filter((tag) => descendants.has(tag.commit));
  return (containingTags.find((tag) => !isPrerelease(tag)) ?? containingTags[0])?.name;
}
