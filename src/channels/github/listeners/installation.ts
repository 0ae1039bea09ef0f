import { z } from "zod";
import { stopRun } from "../../../approvals/decisions.ts";
import type { LifecycleDependencies } from "../../../approvals/lifecycle.ts";
import type { BacklogService } from "../../../backlog/sync/backlog-service.ts";
import type { GitMirrorCache } from "../../../git/mirror-cache.ts";
import type { GitHub } from "../../../github/github.ts";
import { REPO_NOT_SERVED } from "../../../github/messages.ts";
import { HOUR_MS } from "../../../lib/time.ts";
import type { JobQueue, Task } from "../../../queue/job-queue.ts";
import type { Listener } from "../listener.ts";

interface RepositorySyncDependencies extends LifecycleDependencies {
  github: GitHub;
  mirrors: GitMirrorCache;
  backlogs: BacklogService;
}

async function removeRepository(dependencies: RepositorySyncDependencies, repoId: number): Promise<void> {
  const { github, runs, mirrors, backlogs } = dependencies;
  for (const run of await runs.listUnfinalized()) {
    if (run.repoId === repoId) await stopRun(dependencies, run.id, REPO_NOT_SERVED);
  }
  await mirrors.remove(repoId);
  await backlogs.removeMirror(repoId);
  await github.unregisterRepo(repoId);
}

/** Reconciles the registered repositories with GitHub's list, which corrects for lost and reordered webhooks. */
export const repositorySyncTask: Task<RepositorySyncDependencies> = {
  name: "repositories",
  queue: "chores",
  intervalMs: HOUR_MS,
  async run(dependencies) {
    const { github, backlogs } = dependencies;
    const previousIds = new Set((await github.listRepos()).map(({ id }) => id));
    const currentIds = new Set<number>();
    for (const repo of await github.listInstalledRepos()) {
      if (await github.registerRepo(repo)) currentIds.add(repo.id);
    }
    for (const repoId of currentIds.difference(previousIds)) await backlogs.scheduleRefresh(repoId);
    for (const repoId of previousIds.difference(currentIds)) await removeRepository(dependencies, repoId);
  },
};

export const installationListener: Listener<unknown, { jobs: JobQueue }> = {
  name: "installation-changed",
  payloadSchema: z.object({}),
  handle: (_, { dependencies: { jobs } }) => jobs.enqueueTask(repositorySyncTask, ""),
};
