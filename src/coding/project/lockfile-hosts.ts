import { hostSchema } from "../../config/settings.ts";
import type { ProjectFiles } from "./files.ts";
import { isLockfile } from "./manifests.ts";

const MAX_HOST_COUNT = 20;
/** The URL that a lockfile downloads a package from, as opposed to a funding link or a home page. */
const SOURCE_URL =
  /\b(?:resolved|resolution|tarball|source|repo|git|(?<=\{ )url)"? ?[:= ] ?"?(?:[^\s"]{0,200}?[@+])?(?:https|ssh):\/\/(?:git@)?([\w.-]+)/g;
const CONTENT_HASH = /\b[0-9a-f]{40}|\bsha(?:1|256|512)[-:]/;
/** The maximum distance from a URL to its hash, which is on the same line or the next. */
const MAX_HASH_DISTANCE = 1_000;
const REDIRECT_HOSTS: Record<string, string[]> = {
  "github.com": ["codeload.github.com", "objects.githubusercontent.com", "release-assets.githubusercontent.com"],
};

/** Lists the hosts of the packages that the lockfiles in `files` pin by hash. */
export async function listLockfileHosts(files: ProjectFiles): Promise<string[]> {
  const hosts = new Set<string>();
  for (const path of [...files.paths].filter(isLockfile)) {
    const text = await files.readText(path);
    for (const { 1: host = "", index } of text.matchAll(SOURCE_URL)) {
      if (hosts.has(host) || hosts.size >= MAX_HOST_COUNT) continue;
      const entry = text
        .slice(index, index + MAX_HASH_DISTANCE)
        .split("\n", 2)
        .join();
      if (CONTENT_HASH.test(entry) && hostSchema.safeParse(host).success) hosts.add(host);
    }
  }
  return [...hosts].flatMap((host) => [host, ...(REDIRECT_HOSTS[host] ?? [])]);
}
