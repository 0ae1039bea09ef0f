// Proposals to reopen items that Claw has closed.

import type { Logger } from "pino";
import { z } from "zod";
import { parseClosedMessage } from "../../approvals/actions/messages.ts";
import { reopenSchema } from "../../approvals/actions/schemas.ts";
import type { Ledger } from "../../approvals/ledger.ts";
import { type ProposeDependencies, proposeWithoutRevision } from "../../approvals/propose.ts";
import type { PairStore } from "../../backlog/pair-store.ts";
import { forEachRepository } from "../../backlog/sync/tasks.ts";
import type { Origin, RunRecord } from "../../engine/record.ts";
import type { RunStore } from "../../engine/run-store.ts";
import type { Workflow } from "../../engine/workflow.ts";
import type { RepoClient } from "../../github/client.ts";
import type { GitHub } from "../../github/github.ts";
import { type Item, readItems } from "../../github/items.ts";
import { hasHoldLabel } from "../../github/labels.ts";
import { safeMarkdownSchema } from "../../lib/safe-markdown.ts";
import { DAY_MS } from "../../lib/time.ts";
import type { Task } from "../../queue/job-queue.ts";
import * as messages from "./messages.ts";

/** An older close is assumed to have had its reopen proposal, even if that run has since been deleted. */
const MAX_CLOSE_AGE_MS = 7 * DAY_MS;
const MAX_SEARCHED_LEDGER_ENTRIES = 5000;

const inputSchema = z.object({ title: z.string(), actions: z.array(reopenSchema), evidence: safeMarkdownSchema });

export interface OrphanDependencies {
  pairs: PairStore;
  runs: RunStore;
}

export const reopenWorkflow: Workflow<z.infer<typeof inputSchema>, ProposeDependencies> = {
  name: "reopen",
  queue: "triage",
  input: inputSchema,
  run: async (run, draft, dependencies) => (await proposeWithoutRevision(dependencies, run, "reopen", draft)).summary,
};

export const isClosedByClaw = (item: Item, client: RepoClient): boolean =>
  item.state === "CLOSED" && item.stateChangedBy === client.login;

/** Returns the login of the maintainer who approved the latest close of item `number`, if that close is recent. */
async function findCloseApprover(ledger: Ledger, repoId: number, number: number): Promise<string | undefined> {
  return (await ledger.listRecent(MAX_SEARCHED_LEDGER_ENTRIES)).find(
    (entry) => entry.repoId === repoId && entry.action === "close" && parseClosedMessage(entry.text)?.number === number,
  )?.by;
}

/** Starts a run that proposes reopening `item`. Idempotent: `source` identifies the close event. */
export async function startReopenRun(
  { runs, ledger }: { runs: RunStore; ledger: Ledger },
  client: RepoClient,
  { item, distinctFrom, origin }: { item: Item; distinctFrom: number | undefined; origin: Origin },
): Promise<RunRecord> {
  const { number, isPull } = item;
  const approver = await findCloseApprover(ledger, client.repo.id, number);
  const { title, comment, evidence } = messages.formatObjectionReopen(number, origin.actor, distinctFrom, approver);
  return runs.start(client, reopenWorkflow, {
    source: `reopen/${number}/${item.stateChangedAt}`,
    title,
    origin,
    thread: { number, isPull },
    background: true,
    input: {
      title,
      actions: [{ kind: "reopen", number, distinctFrom, comment }],
      evidence,
    },
  });
}

/** Returns the items that were closed in favour of `canonical`, directly or transitively. */
function listClosedDuplicates(canonical: number, closed: Map<number, number>): number[] {
  const members = new Set([canonical]);
  for (const member of members) {
    for (const [item, itemCanonical] of closed) if (itemCanonical === member) members.add(item);
  }
  return [...members].slice(1).sort((a, b) => a - b);
}

/** Whether the item was closed unmerged or as not planned within `MAX_CLOSE_AGE_MS`. */
function isRecentlyAbandoned({ state, isPull, stateReason, stateChangedAt }: Item): boolean {
  if (state !== "CLOSED" || Date.parse(stateChangedAt ?? "") < Date.now() - MAX_CLOSE_AGE_MS) return false;
  return isPull || stateReason === "NOT_PLANNED";
}

/** Proposes reopening the duplicates of each abandoned canonical item, or only those of `canonicalFilter`. */
export async function proposeOrphanReopens(
  dependencies: OrphanDependencies,
  client: RepoClient,
  canonicalFilter?: number,
): Promise<void> {
  const closed = await dependencies.pairs.listClosedItems(client.repo.id);
  const canonicalNumbers = [...closed.values()].filter((number) => number === (canonicalFilter ?? number));
  for (const canonical of (await readItems(client, canonicalNumbers)).values()) {
    const { number, isPull } = canonical;
    // If Claw closed the canonical item in favour of a third item, that item now covers its duplicates.
    if (!isRecentlyAbandoned(canonical) || (closed.has(number) && isClosedByClaw(canonical, client))) continue;
    const orphans = [...(await readItems(client, listClosedDuplicates(number, closed))).values()]
      .filter((item) => isClosedByClaw(item, client) && !hasHoldLabel(item.labels))
      // An item that was closed after its canonical item was declined has not lost anything.
      .filter(({ stateChangedAt = "" }) => stateChangedAt <= (canonical.stateChangedAt ?? ""))
      .map((item) => item.number);
    if (orphans.length === 0) continue;

    const { title, comment, evidence } = messages.formatOrphanReopen(canonical, orphans);
    await dependencies.runs.start(client, reopenWorkflow, {
      source: `orphans/${number}/${canonical.stateChangedAt}`,
      title,
      origin: { actor: client.login, channel: "automatic", at: Date.now() },
      thread: { number, isPull },
      background: true,
      input: {
        title,
        actions: orphans.map((orphan) => ({ kind: "reopen" as const, number: orphan, comment })),
        evidence,
      },
    });
  }
}

/** Finds orphaned duplicates periodically, to recover from lost webhooks. */
export const orphanReconcilerTask: Task<OrphanDependencies & { github: GitHub; log: Logger }> = {
  name: "orphan-patrol",
  queue: "chores",
  intervalMs: DAY_MS,
  run: (dependencies) => forEachRepository(dependencies, (client) => proposeOrphanReopens(dependencies, client)),
};
