import type { Logger } from "pino";
import type { RepoClient } from "../../github/client.ts";
import type { GitHub } from "../../github/github.ts";
import { UserError } from "../../lib/user-error.ts";
import type { JobQueue, Task } from "../../queue/job-queue.ts";
import type { BacklogService } from "./backlog-service.ts";

/** After this time the task re-enqueues itself, so that it delays neither other tasks nor a shutdown. */
const TIME_SLICE_MS = 1000;

/** Syncs one repository's backlog mirror until it is current. */
export const syncBacklogTask: Task<{ backlogs: BacklogService; github: GitHub; jobs: JobQueue; log: Logger }> = {
  name: "read-backlog",
  queue: "chores",
  async run({ backlogs, github, jobs, log }, id) {
    try {
      const client = await github.getClient(Number(id));
      let isCurrent = false;
      for (const sliceDeadline = Date.now() + TIME_SLICE_MS; !isCurrent && Date.now() < sliceDeadline; ) {
        ({ isCurrent } = await backlogs.syncNextBatch(client));
      }
      await backlogs.warmIndex(client.repo.id);
      if (!isCurrent) await jobs.enqueueTask(syncBacklogTask, id);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      log.info({ err: error, repoId: id }, "Backlog sync stopped");
    }
  },
};

/** Refreshes every mirror periodically, to recover from lost webhooks. */
export const backlogReconcilerTask: Task<{ backlogs: BacklogService; github: GitHub }> = {
  name: "backlog-patrol",
  queue: "chores",
  intervalMs: 30 * 60_000,
  async run({ backlogs, github }) {
    for (const { id } of await github.listRepos()) await backlogs.scheduleRefresh(id);
  },
};

/** Calls `callback` for each installed repository. A failure is logged and does not affect the other repositories. */
export async function forEachRepository(
  { github, log }: { github: GitHub; log: Logger },
  callback: (client: RepoClient) => Promise<void>,
): Promise<void> {
  for (const { id, fullName } of await github.listRepos()) {
    await github
      .getClient(id)
      .then(callback)
      .catch((error: unknown) => log.warn({ err: error, repo: fullName }, "Periodic task failed for a repository"));
  }
}
