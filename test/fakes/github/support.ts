import { ProbotOctokit } from "probot";
import { onTestFinished } from "vitest";
import { startGitHub } from "../../../fakes/github/index.ts";

export const REPO = "acme/widgets";
export const REPO_PARAMS = { owner: "acme", repo: "widgets" };

/** Starts a fake GitHub for one test, with Octokit clients authenticated as the App and as its installation. */
export async function startGitHubWithClients(options?: Parameters<typeof startGitHub>[0]) {
  const github = await startGitHub(options);
  onTestFinished(github.close);
  const repo = github.getRepo(REPO);
  const createClient = (auth: object, baseUrl = github.url): any =>
    new ProbotOctokit({
      baseUrl,
      auth,
      throttle: { enabled: false } as any,
      retry: { enabled: false },
      log: SILENT_LOGGER as any,
    });
  const app = createClient({ appId: github.app.id, privateKey: github.app.privateKey });
  const createToken = async (scope = {}) =>
    (await app.rest.apps.createInstallationAccessToken({ installation_id: repo.installationId, ...scope })).data.token;
  const octokit = createClient({ token: await createToken() });
  return { github, repo, app, createToken, createClient, octokit, maintainer: github.actAs("maintainer") };
}

const SILENT_LOGGER = { debug() {}, info() {}, warn() {}, error() {} };

/** Resolves to the HTTP status that `request` rejects with, or to "accepted" if it succeeds. */
export const getErrorStatus = (request: Promise<any>) =>
  request.then(
    () => "accepted",
    (error) => error.status,
  );
