import type { Redis } from "ioredis";
import type { z } from "zod";
import type { HealthReporter } from "../storage/service-health.ts";
import { CommentClient } from "./comments.ts";
import { readSettings } from "./contents.ts";
import { hasOnlyInaccessibleNodeErrors } from "./errors.ts";
import { isAllowedWithoutApproval } from "./guard.ts";
import { type Repo, splitRepoName } from "./repo.ts";
import type { Permissions, TokenCache } from "./tokens.ts";
import { createTransport, type PagingOctokit, type RestClient } from "./transport.ts";
import type { WriteRateLimiter } from "./write-rate-limiter.ts";

export interface Access {
  permissions: Permissions;
  /** Whether writes are limited to those that need no approval. */
  guarded: boolean;
}

export const DEFAULT_ACCESS: Access = {
  guarded: true,
  permissions: {
    issues: "write",
    pull_requests: "write",
    contents: "read",
    metadata: "read",
    checks: "write",
    actions: "read",
    statuses: "read",
    members: "read",
  },
};

export interface Connection {
  apiUrl: string;
  webUrl: string;
  redis: Redis;
  tokens: TokenCache;
  writeLimiter: WriteRateLimiter;
  reportHealth?: HealthReporter;
  findServedClient(fullName: string): Promise<RepoClient | undefined>;
  /** The App's login, such as `claw[bot]`. */
  login: string;
}

/** The GitHub client for one repository. Every write passes the rate limiter and, if `access.guarded`, the guard. */
export class RepoClient implements RestClient {
  readonly repo: Repo;
  readonly repoParams: { owner: string; repo: string };
  readonly url: string;
  readonly login: string;
  readonly writeLimiter: WriteRateLimiter;
  readonly comments: CommentClient;
  readonly request: PagingOctokit["request"];
  readonly paginate: PagingOctokit["paginate"];
  readonly graphql: PagingOctokit["graphql"];
  /** The repository as a git remote, with this client's access. */
  readonly remote: { id: number; url: string; getToken(): Promise<string> };
  readonly #octokit: PagingOctokit;
  readonly #connection: Connection;

  constructor(repo: Repo, access: Access, connection: Connection) {
    const { tokens, writeLimiter } = connection;
    this.#connection = connection;
    this.repo = repo;
    this.repoParams = splitRepoName(repo.fullName);
    this.url = `${connection.webUrl}/${repo.fullName}`;
    this.login = connection.login;
    this.writeLimiter = writeLimiter;
    this.comments = new CommentClient(this, connection.redis);
    this.remote = { id: repo.id, url: `${this.url}.git`, getToken: () => tokens.get(repo, access.permissions) };
    this.#octokit = createTransport(connection.apiUrl, {
      getToken: (options) => tokens.get(repo, access.permissions, options),
      beforeWrite: async (write) => {
        if (access.guarded) await this.#assertWriteAllowed(write);
        await writeLimiter.acquirePermit();
      },
      onWriteRateLimited: (waitMs) => writeLimiter.blockWrites(waitMs),
      reportHealth: connection.reportHealth,
    });
    this.request = this.#octokit.request;
    this.paginate = this.#octokit.paginate;
    this.graphql = this.#octokit.graphql;
  }

  /** Runs a query that declares `$owner` and `$repo`. Missing and inaccessible nodes are null. */
  async queryGraphql<T>(query: string, variables: Record<string, unknown>, schema: z.ZodType<T>): Promise<T> {
    const data = await this.#octokit.graphql(query, { ...this.repoParams, ...variables }).catch((error: unknown) => {
      if (hasOnlyInaccessibleNodeErrors(error)) return error.data;
      throw error;
    });
    return schema.parse(data);
  }

  /** Returns the client of another repository, or undefined if Claw does not serve it. */
  findServedClient(fullName: string): Promise<RepoClient | undefined> {
    return this.#connection.findServedClient(fullName);
  }

  /** Whether the installation has granted `permission` to the App. */
  async hasPermission(permission: string, level: "read" | "write" = "read"): Promise<boolean> {
    const grantedLevel = (await this.#connection.tokens.getGrantedPermissions(this.repo))[permission];
    return grantedLevel !== undefined && (level === "read" || grantedLevel !== "read");
  }

  async #assertWriteAllowed({ method, url, body }: { method: string; url: string; body?: unknown }): Promise<void> {
    const repoUrl = `${this.#connection.apiUrl}/repos/${this.repo.fullName}`;
    const path = url.startsWith(`${repoUrl}/`) ? url.slice(repoUrl.length) : undefined;
    const facts = {
      isOwnComment: (id: number) => this.comments.isOwnComment(id),
      readAllowedLabels: async () => (await readSettings(this)).allowed_labels,
    };
    if (!(await isAllowedWithoutApproval({ method, path, body }, facts))) {
      throw new Error(`${method} ${url} needs a maintainer's approval, so only the gate may send it.`);
    }
  }
}
