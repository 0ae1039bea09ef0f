import { z } from "zod";
import { OWN_BRANCH } from "../../../approvals/actions/schemas.ts";
import type { RunStore } from "../../../engine/run-store.ts";
import { readChecks } from "../../../github/checks.ts";
import { addLabels, hasHoldLabel, NEEDS_HUMAN_LABEL } from "../../../github/labels.ts";
import { listOwnPullRequestsByHead } from "../../../github/pull-requests.ts";
import type { MailboxDependencies } from "../../../queue/mailbox.ts";
import { fixCiWorkflow } from "../../../workflows/pull-request/ci/workflow.ts";
import type { EventContext, Listener } from "../listener.ts";
import * as messages from "../messages.ts";
import { sendReply } from "../replies.ts";

const MAX_AUTOMATIC_REPAIRS = 3;

type RepairDependencies = MailboxDependencies & { runs: RunStore };

const checkEventSchema = z.union([
  z.object({ check_suite: z.object({ head_sha: z.string(), head_branch: z.string().nullable() }) }),
  z.object({ sha: z.string(), state: z.string() }),
]);

/** Starts `fix ci` on Claw's own pull requests: once per head commit, and at most `MAX_AUTOMATIC_REPAIRS` times. */
export const ciFailureListener: Listener<z.infer<typeof checkEventSchema>, RepairDependencies> = {
  name: "ci-failed",
  payloadSchema: checkEventSchema,
  // A passing suite counts too: it may be the last pending one after an earlier failure.
  shouldHandle: (event) =>
    "check_suite" in event
      ? OWN_BRANCH.test(event.check_suite.head_branch ?? "")
      : ["failure", "error"].includes(event.state),

  async handle(event, context) {
    const headSha = "check_suite" in event ? event.check_suite.head_sha : event.sha;
    const pullRequests = (await listOwnPullRequestsByHead(context.client, headSha)).filter(
      ({ labels }) => !hasHoldLabel(labels),
    );
    if (pullRequests.length === 0) return;
    const checks = await readChecks(context.client, headSha);
    // Waits only for check runs, because a commit status that requires manual action can stay pending indefinitely.
    const isRunning = checks.some(({ state, run }) => run && state === "pending");
    if (isRunning || !checks.some(({ state }) => state === "failed")) return;
    for (const pullRequest of pullRequests) await startRepair(context, pullRequest, headSha);
  },
};

async function startRepair(
  { dependencies, client }: EventContext<RepairDependencies>,
  { number, title }: { number: number; title: string },
  headSha: string,
): Promise<void> {
  const repoId = client.repo.id;
  const runs = await dependencies.runs.list({ repoId, number }, { limit: 1000 });
  const earlierRepairs = runs
    .filter(({ workflow, origin }) => workflow === fixCiWorkflow.name && origin.channel === "automatic")
    .filter(({ input }) => fixCiWorkflow.input.parse(input).failedOn !== headSha);
  if (earlierRepairs.length >= MAX_AUTOMATIC_REPAIRS) {
    const markdown = messages.formatCiRepairLimit(MAX_AUTOMATIC_REPAIRS);
    await sendReply(dependencies, { repoId, number, key: `ci-limit/${number}`, markdown });
    return addLabels(client, number, [NEEDS_HUMAN_LABEL]);
  }
  await dependencies.runs.start(client, fixCiWorkflow, {
    source: `ci/${number}/${headSha}`,
    input: { number, request: { text: "" }, failedOn: headSha },
    title: `Fix CI on #${number}: ${title}`,
    origin: { actor: client.login, channel: "automatic", at: Date.now() },
    thread: { number, isPull: true },
    items: [number],
  });
}
