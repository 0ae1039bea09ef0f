import type { GitMirror } from "./mirror.ts";
import { splitRecords } from "./run-git.ts";

/** A larger mirror would delay every new sandbox by several seconds, so it sends history only to the last tag. */
const MAX_FULL_HISTORY_BYTES = 32 * 1024 * 1024;
const MAX_PARTIAL_DEPTH = 2_000;
/** The tags are passed as one command-line argument. */
const MAX_TAG_LIST_LENGTH = 100_000;

export interface Tag {
  ref: string;
  /** The tag object, or the commit for a lightweight tag. */
  sha: string;
  commit: string;
}

/** Parses the output of `git ls-remote --tags`. */
export function parseTags(listing: string): Tag[] {
  const shas = new Map(splitRecords(listing, "\n").map((line) => [line.slice(41), line.slice(0, 40)]));
  return [...shas]
    .filter(([ref]) => !ref.endsWith("^{}"))
    .map(([ref, sha]) => ({ ref, sha, commit: shas.get(`${ref}^{}`) ?? sha }));
}

/** Returns how many commits of `commit`'s history a checkout gets, and the tags of those commits, newest first. */
export async function selectHistory(mirror: GitMirror, commit: string): Promise<{ depth: number; tags: Tag[] }> {
  const [listing, sizes] = await Promise.all([mirror.listRemoteTags(), mirror.runGitText(["count-objects", "-v"])]);
  const isSmall = Number(/^size-pack: (\d+)/m.exec(sizes)?.[1]) * 1024 <= MAX_FULL_HISTORY_BYTES;
  const tagsByCommit = Map.groupBy(parseTags(listing), (tag) => tag.commit);
  const limit = `--max-count=${isSmall ? -1 : MAX_PARTIAL_DEPTH}`;
  const commits = splitRecords(await mirror.runGitCached(["rev-list", "--date-order", limit, commit]), "\n");
  const depth = isSmall ? commits.length : Math.max(1, commits.findIndex((sha) => tagsByCommit.has(sha)) + 1);

  let remainingLength = MAX_TAG_LIST_LENGTH;
  const tags = commits
    .slice(0, depth)
    .flatMap((sha) => tagsByCommit.get(sha) ?? [])
    .filter((tag) => {
      remainingLength -= Buffer.byteLength(formatPackedRef(tag));
      return remainingLength >= 0;
    });
  await mirror.fetchObjects(tags.filter((tag) => tag.sha !== tag.commit).map(({ sha }) => sha));
  return { depth, tags };
}

/** Returns the line of `tag` in git's `packed-refs` file. */
export const formatPackedRef = ({ sha, ref }: Tag): string => `${sha} ${ref}\n`;
