// Shows a run on a pull request as a check run of its head commit.
import { z } from "zod";
import type { RunRecord, RunState } from "../../engine/record.ts";
import { defineStateKey, type RunStateStore } from "../../engine/state-store.ts";
import type { RepoClient } from "../../github/client.ts";
import { isPermanentGitHubError } from "../../github/errors.ts";
import { OWN_CHECK_PREFIX } from "../../github/guard.ts";
import type { SafeMarkdown } from "../../lib/safe-markdown.ts";

/** The state that was last shown, and the id of the check run while it is in progress. */
const CHECK_RUN_KEY = defineStateKey("check-run", z.object({ state: z.string(), activeId: z.number().optional() }));

/** A run says nothing about the commit's quality, so it never fails. A waiting run completes, or it would look stuck. */
const CHECK_STATES = {
  running: { title: "Running", status: "in_progress" },
  waiting: { title: "Waiting", status: "completed", conclusion: "neutral" },
  done: { title: "Done", status: "completed", conclusion: "success" },
  failed: { title: "Could not finish", status: "completed", conclusion: "neutral" },
  stopped: { title: "Stopped", status: "completed", conclusion: "neutral" },
} as const satisfies Record<Exclude<RunState, "queued">, object>;

export async function updateCheckRun(
  client: RepoClient,
  stateStore: RunStateStore,
  run: RunRecord,
  summary: SafeMarkdown,
): Promise<void> {
  const { thread, state, workflow } = run;
  if (!thread?.isPull || state === "queued") return;
  const shown = await stateStore.get(CHECK_RUN_KEY);
  if (shown?.state === state || !(await client.hasPermission("checks", "write"))) return;

  const { title, ...progress } = CHECK_STATES[state];
  const params = {
    ...client.repoParams,
    ...progress,
    name: `${OWN_CHECK_PREFIX}${workflow}`,
    output: { title, summary },
  };
  // GitHub cannot reopen a completed check run. A new one with the same name replaces it.
  async function createCheckRun(pullNumber: number) {
    const { data } = await client.request("GET /repos/{owner}/{repo}/pulls/{pull_number}", {
      ...client.repoParams,
      pull_number: pullNumber,
    });
    return client.request("POST /repos/{owner}/{repo}/check-runs", {
      ...params,
      head_sha: data.head.sha,
      external_id: run.id,
    });
  }
  try {
    const { data } = shown?.activeId
      ? await client.request("PATCH /repos/{owner}/{repo}/check-runs/{check_run_id}", {
          ...params,
          check_run_id: shown.activeId,
        })
      : await createCheckRun(thread.number);
    await stateStore.set(CHECK_RUN_KEY, { state, activeId: state === "running" ? Number(data.id) : undefined });
  } catch (error) {
    // The status comment has the same content.
    if (!isPermanentGitHubError(error)) throw error;
  }
}
