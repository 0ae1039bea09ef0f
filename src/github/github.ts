import { isDeepStrictEqual } from "node:util";
import type { Redis } from "ioredis";
import { LRUCache } from "lru-cache";
import { z } from "zod";
import { MINUTE_MS } from "../lib/time.ts";
import { UserError } from "../lib/user-error.ts";
import { RecordStore } from "../storage/record-store.ts";
import type { HealthReporter } from "../storage/service-health.ts";
import { type Access, DEFAULT_ACCESS, RepoClient } from "./client.ts";
import { ignoreNotFound } from "./errors.ts";
import * as messages from "./messages.ts";
import { isSameLogin, type Repo, repoSchema, splitRepoName } from "./repo.ts";
import { TokenCache } from "./tokens.ts";
import { createAppOctokit, PagingOctokit } from "./transport.ts";
import { type WriteLimits, WriteRateLimiter } from "./write-rate-limiter.ts";

export interface GitHubOptions {
  appId: number;
  privateKey: string;
  apiUrl: string;
  webUrl: string;
  /** The accounts that may use this App, in addition to its owner. */
  allowedOwners: string[];
  writeLimits: WriteLimits;
  reportHealth?: HealthReporter;
}

const ALL_REPOS_INDEX = "all";

// An enterprise-owned App has no owner login, and serves only `allowedOwners`.
const identitySchema = z
  .object({ slug: z.string(), owner: z.object({ login: z.string().optional() }).nullable() })
  .transform(({ slug, owner }) => ({ login: `${slug}[bot]`, owner: owner?.login ?? "" }));

/** The GitHub App and the repositories that it serves. Only a registered repository gets a client. */
export class GitHub {
  /** Authenticated as the App, which gives no access to repository content. */
  readonly app: PagingOctokit;
  readonly #options: GitHubOptions;
  readonly #redis: Redis;
  readonly #tokens: TokenCache;
  readonly #repos: RecordStore<Repo>;
  readonly #clients = new LRUCache<string, RepoClient>({ max: 2000 });
  #identity: Promise<{ login: string; owner: string }> | undefined;
  #identityRefreshAt = 0;

  constructor(options: GitHubOptions, redis: Redis) {
    this.app = createAppOctokit(options);
    this.#options = options;
    this.#redis = redis;
    this.#tokens = new TokenCache(this.app);
    this.#repos = new RecordStore(redis, "repo", repoSchema);
  }

  getIdentity(): Promise<{ login: string; owner: string }> {
    this.#identity ??= this.app.request("GET /app").then(
      ({ data }) => identitySchema.parse(data),
      (error: unknown) => {
        this.#identity = undefined;
        throw error;
      },
    );
    return this.#identity;
  }

  /** Registers `repo` or updates its record. Returns false if its owner is not allowed to use this App. */
  async registerRepo(repo: Repo): Promise<boolean> {
    if (!(await this.#isOwnerAllowed(repo))) return false;
    if (isDeepStrictEqual(await this.getRepo(repo.id), repo)) return true;
    const isCreated = await this.#repos.create(String(repo.id), repo, [ALL_REPOS_INDEX]);
    if (!isCreated) await this.#repos.update(String(repo.id), () => repo);
    return true;
  }

  unregisterRepo(repoId: number): Promise<void> {
    return this.#repos.delete(String(repoId), [ALL_REPOS_INDEX]);
  }

  getRepo(repoId: number): Promise<Repo | undefined> {
    return this.#repos.get(String(repoId));
  }

  async listRepos(): Promise<Repo[]> {
    return this.#repos.getMany(await this.#repos.listIds(ALL_REPOS_INDEX));
  }

  async getClient(repoId: number, access = DEFAULT_ACCESS): Promise<RepoClient> {
    const repo = await this.getRepo(repoId);
    if (!repo || !(await this.#isOwnerAllowed(repo))) throw new UserError(messages.REPO_NOT_SERVED);
    return this.#getOrCreateClient(repo, access);
  }

  /** Returns the client for `fullName`, and registers the repository if necessary. */
  async getClientByName(fullName: string): Promise<RepoClient> {
    const repo = (await this.#findRegisteredRepo(fullName)) ?? (await this.#findInstalledRepo(fullName));
    if (!repo || !(await this.registerRepo(repo))) throw new UserError(messages.formatNotInstalled(fullName));
    return this.#getOrCreateClient(repo, DEFAULT_ACCESS);
  }

  /** Returns every repository that GitHub lists for the App's active installations, registered or not. */
  async listInstalledRepos(): Promise<Repo[]> {
    const repos: Repo[] = [];
    for (const { id, suspended_at } of await this.app.paginate("GET /app/installations", { per_page: 100 })) {
      if (!suspended_at) repos.push(...(await this.#listInstallationRepos(id)));
    }
    return repos;
  }

  async #findRegisteredRepo(fullName: string): Promise<Repo | undefined> {
    return (await this.listRepos()).find((repo) => isSameLogin(repo.fullName, fullName));
  }

  async #findServedClient(fullName: string): Promise<RepoClient | undefined> {
    const repo = await this.#findRegisteredRepo(fullName);
    return repo && this.getClient(repo.id);
  }

  async #findInstalledRepo(fullName: string): Promise<Repo | undefined> {
    const installation = await ignoreNotFound(
      this.app.request("GET /repos/{owner}/{repo}/installation", splitRepoName(fullName)),
    );
    return (
      installation &&
      (await this.#listInstallationRepos(installation.data.id)).find((repo) => isSameLogin(repo.fullName, fullName))
    );
  }

  async #listInstallationRepos(installationId: number): Promise<Repo[]> {
    const { data } = await this.app.request("POST /app/installations/{installation_id}/access_tokens", {
      installation_id: installationId,
      permissions: { metadata: "read" },
    });
    const installation = new PagingOctokit({ baseUrl: this.#options.apiUrl, auth: data.token });
    const repos = await installation.paginate("GET /installation/repositories", { per_page: 100 });
    return repos.map((repo) => ({
      id: Number(repo.id),
      installationId,
      fullName: repo.full_name,
      private: repo.private,
    }));
  }

  async #isOwnerAllowed(repo: Repo): Promise<boolean> {
    const isOwner = (login: string) => isSameLogin(login, splitRepoName(repo.fullName).owner);
    if (this.#options.allowedOwners.some(isOwner) || isOwner((await this.getIdentity()).owner)) return true;
    // The App's owner may have been renamed. The refresh is throttled, so that unauthorized events do not each cost a request.
    if (Date.now() > this.#identityRefreshAt) {
      this.#identityRefreshAt = Date.now() + MINUTE_MS;
      this.#identity = undefined;
    }
    return isOwner((await this.getIdentity()).owner);
  }

  async #getOrCreateClient(repo: Repo, access: Access): Promise<RepoClient> {
    const { login } = await this.getIdentity();
    const key = JSON.stringify([repo, access]);
    const { apiUrl, webUrl, writeLimits, reportHealth } = this.#options;
    const client =
      this.#clients.get(key) ??
      new RepoClient(repo, access, {
        apiUrl,
        webUrl,
        login,
        reportHealth,
        redis: this.#redis,
        tokens: this.#tokens,
        findServedClient: (fullName) => this.#findServedClient(fullName),
        writeLimiter: new WriteRateLimiter(this.#redis, repo.installationId, writeLimits),
      });
    this.#clients.set(key, client);
    return client;
  }
}
