import type { AppServices } from "../../app/services.ts";
import { fetchSyncBatch } from "../../backlog/sync/fetch-batch.ts";
import { readLinkedRole } from "../../commands/telegram-link-store.ts";
import { SETTINGS_PATH } from "../../config/settings.ts";
import { readChecks } from "../../github/checks.ts";
import type { RepoClient } from "../../github/client.ts";
import { readBranchHead, readDefaultBranch, readSettings } from "../../github/contents.ts";
import { readDetailedItems } from "../../github/items.ts";
import { readMergeability } from "../../github/mergeability.ts";
import { readPullRequest } from "../../github/pull-requests.ts";
import { readRecentTags, readTag } from "../../github/releases.ts";
import { readReviewThreads } from "../../github/reviews.ts";
import { readRole } from "../../github/roles.ts";
import { OperatorError } from "../../lib/user-error.ts";
import { TRIAGE_DETAILS } from "../../workflows/triage/cluster/details.ts";
import {
  type CheckOutcome,
  type CheckResult,
  LONG_CHECK_TIMEOUT_MS,
  reportOk,
  reportSkipped,
  reportWarning,
  runCheck,
} from "./check.ts";

const ACCESS_REMEDY = "Fix any fault that is reported for the App's permissions or installations.";
const RESPONSE_REMEDY = `${ACCESS_REMEDY} If there is none, this GitHub server returned an unexpected response: report it as a bug.`;

/** Sends each of Claw's read requests for one repository. It sends no write. */
export async function checkRepository(services: AppServices, fullName: string | undefined): Promise<CheckResult[]> {
  const clientPromise = createRepoClient(services, fullName);
  const token = await runCheck("Token", `Install the App on the repository. ${ACCESS_REMEDY}`, async () => {
    const client = await clientPromise;
    await client.remote.getToken();
    return reportOk(`GitHub issued a token for ${client.repo.fullName}.`);
  });
  if (token.status === "fault") return [token];
  const client = await clientPromise;
  const reads = await Promise.all([
    runCheck("Roles", RESPONSE_REMEDY, () => probeRoles(client)),
    runCheck("Settings", `Fix ${SETTINGS_PATH} on the default branch.`, () => probeSettings(services, client)),
    runCheck("GraphQL", RESPONSE_REMEDY, () => probeQueries(client)),
    runCheck(
      "Fetch",
      `Check that git on this machine can reach ${client.url}. ${ACCESS_REMEDY}`,
      () => probeFetch(services, client),
      LONG_CHECK_TIMEOUT_MS,
    ),
  ]);
  return [token, ...reads];
}

async function createRepoClient({ github }: AppServices, fullName: string | undefined): Promise<RepoClient> {
  if (fullName) return github.getClientByName(fullName);
  for (const repo of await github.listInstalledRepos()) {
    if (await github.registerRepo(repo)) return github.getClient(repo.id);
  }
  throw new OperatorError("Claw serves no repository yet.");
}

async function probeRoles(client: RepoClient): Promise<CheckOutcome> {
  const { data } = await client.request("GET /repos/{owner}/{repo}/collaborators", {
    ...client.repoParams,
    per_page: 100,
  });
  const login = data.find(({ permissions }) => permissions?.push)?.login;
  if (!login) return reportWarning("GitHub lists nobody with write access.", "Approving requires write access.");
  const role = await readRole(client, login);
  if (role !== "write") throw new Error(`${login} is listed with write access, but GitHub reports the role ${role}.`);
  return reportOk(`${login} may approve.`);
}

async function probeSettings({ links }: AppServices, client: RepoClient): Promise<CheckOutcome> {
  const { suggest, inbox } = await readSettings(client);
  if ((suggest.labels || suggest.duplicates) && !inbox) {
    const roles = await Promise.all(((await links?.list()) ?? []).map((link) => readLinkedRole(client, link)));
    if (!roles.includes("write")) {
      return reportWarning(
        "Suggestions are on, but no maintainer is notified directly of a new issue that reports a vulnerability.",
        `Set \`inbox\` in ${SETTINGS_PATH}, or link a maintainer's Telegram account.`,
      );
    }
  }
  return reportOk(`${SETTINGS_PATH} is valid or absent.`);
}

async function probeQueries(client: RepoClient): Promise<CheckOutcome> {
  const { newest } = await fetchSyncBatch(client, { cursors: {}, numbers: [], isMinimal: false });
  const pullNumber = newest.pullRequests.versions[0]?.number;
  const latestNumbers = [newest.issues.versions[0]?.number, pullNumber].filter((number) => number !== undefined);
  // GitHub checks a query against its schema even if the item does not exist.
  const numbers = latestNumbers.length > 0 ? latestNumbers : [1];
  await fetchSyncBatch(client, { cursors: {}, numbers, isMinimal: false });
  await readDetailedItems(client, numbers, TRIAGE_DETAILS);
  await readPullRequest(client, pullNumber ?? 1);
  await readMergeability(client, pullNumber ?? 1);
  if (pullNumber) await readReviewThreads(client, pullNumber);
  const head = await readBranchHead(client, await readDefaultBranch(client));
  if (head) await readChecks(client, head);
  await readTag(client, (await readRecentTags(client))[0]?.name ?? "v0");
  const subject =
    latestNumbers.length > 0 ? latestNumbers.map((number) => `#${number}`).join(" and ") : "a repository with no items";
  return reportOk(`Claw's queries work on ${subject}.`);
}

async function probeFetch({ mirrors }: AppServices, client: RepoClient): Promise<CheckOutcome> {
  const branch = await readDefaultBranch(client);
  if (!(await readBranchHead(client, branch))) return reportSkipped("The repository is empty.");
  const sha = await mirrors.getMirror(client.remote).fetchBranch(branch);
  return reportOk(`Fetched ${branch} at ${sha.slice(0, 7)}.`);
}
