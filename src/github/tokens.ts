import type { Octokit } from "@octokit/core";
import { LRUCache } from "lru-cache";
import { MINUTE_MS } from "../lib/time.ts";
import type { Repo } from "./repo.ts";

export type Permissions = Record<string, "read" | "write">;

/** Caches installation tokens, each scoped to one repository and to the requested permissions. */
export class TokenCache {
  readonly #grantedPermissions: LRUCache<number, Record<string, string | undefined>>;
  readonly #tokens: LRUCache<string, string, { repo: Repo; requested: Permissions }>;

  constructor(app: Octokit) {
    this.#grantedPermissions = new LRUCache({
      max: 5000,
      ttl: 10 * MINUTE_MS,
      ignoreFetchAbort: true,
      fetchMethod: async (installation_id) =>
        (await app.request("GET /app/installations/{installation_id}", { installation_id })).data.permissions,
    });
    this.#tokens = new LRUCache({
      max: 10_000,
      // A token is valid for one hour. The margin covers a slow clone or push.
      ttl: 45 * MINUTE_MS,
      ignoreFetchAbort: true,
      fetchMethod: async (_key, _stale, { context: { repo, requested } }) => {
        const granted = await this.getGrantedPermissions(repo);
        // Requesting a permission or a level that the installation has not granted fails the whole request.
        const permissions = Object.fromEntries(
          Object.entries(requested)
            .filter(([name]) => granted[name])
            .map(([name, level]) => [name, granted[name] === "read" ? "read" : level]),
        );
        const { data } = await app.request("POST /app/installations/{installation_id}/access_tokens", {
          installation_id: repo.installationId,
          repository_ids: [repo.id],
          permissions,
        });
        return data.token;
      },
    });
  }

  getGrantedPermissions(repo: Repo): Promise<Record<string, string | undefined>> {
    return this.#grantedPermissions.forceFetch(repo.installationId);
  }

  get(repo: Repo, requested: Permissions, { forceRefresh = false } = {}): Promise<string> {
    const key = JSON.stringify([repo.installationId, repo.id, requested]);
    return this.#tokens.forceFetch(key, { context: { repo, requested }, forceRefresh });
  }
}
