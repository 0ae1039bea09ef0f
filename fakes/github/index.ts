import { Hono } from "hono";
import { startServer } from "../http.ts";
import { createCiClient, createUserClient } from "./actors.ts";
import { isAppCredential } from "./auth.ts";
import { createManifestRoutes } from "./manifest.ts";
import { createRepo, type RepoOptions } from "./model/repos.ts";
import { createRepoView } from "./repo-view.ts";
import { handleApiRequest } from "./rest/index.ts";
import { createGitRoutes } from "./smart-http.ts";
import { GitHubState } from "./state.ts";

interface GitHubOptions {
  /** Keyed by "owner/name". Each owner gets one installation. */
  repos?: Record<string, RepoOptions>;
  hookUrl?: string;
  /** The App's owner, permissions and subscribed events. */
  owner?: string;
  permissions?: Record<string, string>;
  events?: string[];
  /** Enforces rate limits: GitHub's defaults if true, or the given values. */
  limits?: boolean | { requests?: number; perMinute?: number; perHour?: number };
  /** Whether to record requests and writes. Long runs disable it to bound memory. */
  record?: boolean;
}

/** Starts a stateful fake of GitHub on a loopback port: REST, GraphQL, git over HTTP and signed webhooks. */
export async function startGitHub({ repos = { "acme/widgets": {} }, hookUrl, ...options }: GitHubOptions = {}) {
  const github = new GitHubState(options);
  for (const [name, repo] of Object.entries(repos)) createRepo(github, name, repo);

  const routes = new Hono().route("/", createGitRoutes(github)).route("/", createManifestRoutes(github));
  routes.all("*", (c) => serveApi(github, c));
  const isFromApp = (c) => isAppCredential(c.req.header("authorization")) || c.req.path.includes("/app-manifests/");
  const server = await startServer(routes, { record: options.record, isFromApp });
  github.url = server.url;
  github.hooks.url = hookUrl;

  return {
    ...server,
    app: github.app,
    hooks: github.hooks,
    writes: github.writes,
    ci: createCiClient(github),
    actAs: (login: string) => createUserClient(github, login),
    getRepo(name: string) {
      if (!github.findRepo(name)) throw new Error(`The fake GitHub has no repository ${name}`);
      return createRepoView(github.findRepo(name));
    },
    /** Detaches `login` from its account, so that the next use of `login` creates an account with a new id. */
    releaseLogin: (login: string) => void github.accounts.delete(login.toLowerCase()),
    addRepo: (name: string, repo?: RepoOptions) => createRepoView(createRepo(github, name, repo)),
    /** Advances the fake's clock, which determines timestamps, token and URL expiry, and rate limit windows. */
    advanceClock(ms: number) {
      github.clockOffsetMs += ms;
    },
    /** Makes each GraphQL query time out that can return more than `nodeCount` nodes. */
    setMaxQueryNodeCount(nodeCount: number) {
      github.maxQueryNodeCount = nodeCount;
    },
    setRecording(isRecording: boolean) {
      github.isRecording = isRecording;
      server.setRecording(isRecording);
    },
    async close() {
      await Promise.all([github.hooks.close(), server.close()]);
      await github.gitStorage.remove();
    },
  };
}

async function serveApi(github: GitHubState, c) {
  const { method } = c.req;
  const { status, body, headers } = await handleApiRequest(github, {
    method,
    url: new URL(c.req.url),
    authorization: c.req.header("authorization"),
    accept: c.req.header("accept"),
    apiVersion: c.req.header("x-github-api-version"),
    userAgent: c.req.header("user-agent"),
    text: method === "GET" ? "" : await c.req.text(),
  });
  if (body === null || typeof body === "string" || Buffer.isBuffer(body))
    return new Response(body as any, { status, headers });
  return new Response(JSON.stringify(body), {
    status,
    headers: { ...headers, "content-type": "application/json; charset=utf-8" },
  });
}
