import type { Redis } from "ioredis";
import type { Logger } from "pino";
import { z } from "zod";
import { validateLabelCommand } from "../../../commands/dispatch.ts";
import { parseSettingsFile, SETTINGS_PATHS } from "../../../config/settings-files.ts";
import type { RepoClient } from "../../../github/client.ts";
import { hasHoldLabel } from "../../../github/labels.ts";
import { ignoreUnwritableThread } from "../../../github/locked-thread.ts";
import { readPullRequest } from "../../../github/pull-requests.ts";
import { readRole } from "../../../github/roles.ts";
import { readSettingsFile } from "../../../github/settings-files.ts";
import { computeSha256 } from "../../../lib/ids.ts";
import type { SafeMarkdown } from "../../../lib/safe-markdown.ts";
import { DAY_MS } from "../../../lib/time.ts";
import { catchUserError } from "../../../lib/user-error.ts";
import { type Listener, userPayloadSchema } from "../listener.ts";
import * as messages from "../messages.ts";
import { consumeReplyQuota } from "../reply-quota.ts";

const RESULT_TTL_MS = 120 * DAY_MS;
/** Stored in place of the hash of the errors when there are none. Existing stores hold this value. */
const NO_ERRORS_HASH = "bbc7e0cc7e8fce234941a66c6ab726b8effc8e2651f3e8f9cd2e9cf704eab8b1";

const pullRequestEventSchema = z.object({ number: z.number(), sender: userPayloadSchema });

/** Reports the errors in a pull request's settings file in one comment. The file is parsed but never applied. */
export const settingsValidationListener: Listener<
  z.infer<typeof pullRequestEventSchema>,
  { redis: Redis; log: Logger }
> = {
  name: "settings-changed",
  payloadSchema: pullRequestEventSchema,

  async handle({ number, sender }, { dependencies: { redis, log }, client }) {
    // Reads the current head instead of the payload's, because deliveries arrive out of order.
    const pullRequest = await readPullRequest(client, number);
    if (pullRequest?.state !== "OPEN" || hasHoldLabel(pullRequest.labels)) return;
    const headErrors = await findSettingsErrors(client, pullRequest.tip);
    const errors = headErrors && (await isSettingsFileChanged(client, number)) ? headErrors : undefined;

    const commentKey = `settings/${number}`;
    const resultKey = `said:${client.repo.id}:${commentKey}`;
    const resultHash = errors ? computeSha256(errors) : NO_ERRORS_HASH;
    if (resultHash === ((await redis.get(resultKey)) ?? NO_ERRORS_HASH)) return;
    if (!(await acquireReplyPermit(redis, client, sender.login))) return;
    const report = messages.formatSettingsReport(errors, pullRequest.tip);
    await ignoreUnwritableThread(log, { number }, () => client.comments.upsert(number, commentKey, report));
    await redis.set(resultKey, resultHash, "PX", RESULT_TTL_MS);
  },
};

async function findSettingsErrors(client: RepoClient, sha: string): Promise<SafeMarkdown | undefined> {
  const error = await catchUserError(async () => {
    // `_extends` is not followed, because anyone can open a pull request that names another repository's file.
    const file = await readSettingsFile(client, sha);
    const labels = file ? parseSettingsFile(file).labels : {};
    for (const command of Object.values(labels)) validateLabelCommand(command);
  });
  return error?.message;
}

async function isSettingsFileChanged(client: RepoClient, number: number): Promise<boolean> {
  const route = "GET /repos/{owner}/{repo}/pulls/{pull_number}/files";
  const params = { ...client.repoParams, pull_number: number, per_page: 100 };
  for await (const { data: files } of client.paginate.iterator(route, params)) {
    if (files.some(({ filename }) => SETTINGS_PATHS.includes(filename))) return true;
  }
  return false;
}

/** Claw itself and users with write access are exempt from the reply quota. */
async function acquireReplyPermit(redis: Redis, client: RepoClient, login: string): Promise<boolean> {
  if (login === client.login || (await readRole(client, login)) === "write") return true;
  return consumeReplyQuota(redis, client.repo.id, login);
}
