import { setTimeout as sleep } from "node:timers/promises";
import { withStorageServices } from "../app/storage-services.ts";
import type { StoredJournalEntry } from "../engine/journal.ts";
import { isActive, type RunRecord } from "../engine/record.ts";
import type { RunStore } from "../engine/run-store.ts";
import { formatUsage } from "../engine/usage-store.ts";
import { isSameLogin } from "../github/repo.ts";
import { formatDuration } from "../lib/format.ts";
import { OperatorError } from "../lib/user-error.ts";
import { formatTable, printJson, printText } from "./output.ts";

const PAGE_SIZE = 500;
/** Indents an entry's continuation lines past the timestamp. */
const INDENT = " ".repeat(12);
const WATCH_INTERVAL_MS = 200;

export async function requireRun(runs: RunStore, id: string): Promise<RunRecord> {
  const run = await runs.get(id);
  if (!run) throw new OperatorError(`There is no run ${id}. \`claw runs list\` shows them.`);
  return run;
}

const formatLocation = ({ repoName, thread }: RunRecord) => (thread ? `${repoName}#${thread.number}` : repoName);

export function listRuns(options: { repo?: string; active?: boolean; limit: number; json?: boolean }): Promise<void> {
  const { repo, active, limit, json } = options;
  return withStorageServices(async ({ runs }) => {
    const matches: RunRecord[] = [];
    for (let offset = 0; matches.length < limit; offset += PAGE_SIZE) {
      const page = await runs.list({}, { limit: PAGE_SIZE, offset });
      matches.push(...page.filter((run) => (!repo || isSameLogin(run.repoName, repo)) && (!active || isActive(run))));
      if (page.length < PAGE_SIZE) break;
    }
    const listedRuns = matches.slice(0, limit);
    if (json) return printJson({ runs: listedRuns });
    const rows = listedRuns.map((run) => [
      run.id,
      run.state,
      formatLocation(run),
      formatDuration(Date.now() - run.createdAt),
      run.title,
    ]);
    printText(listedRuns.length > 0 ? formatTable(["Run", "State", "Where", "Age", "Title"], rows) : "No runs.");
  });
}

function getEntryText(entry: StoredJournalEntry): [headline: string, detail?: string] {
  switch (entry.type) {
    case "state":
      return [`[${entry.state}] ${entry.markdown}`];
    case "activity":
      return [entry.text, entry.detail];
    case "artifact":
      return [`${entry.name}:`, entry.text];
    case "notice":
      return [`${entry.kind}:`, entry.markdown];
    default:
      return [entry.markdown];
  }
}

function formatEntry(entry: StoredJournalEntry): string {
  const time = new Date(entry.at).toISOString().slice(11, 19);
  const [headline, detail] = getEntryText(entry);
  const text = [headline, detail?.trimEnd()].filter(Boolean).join("\n");
  return `${time}  ${text.replaceAll("\n", `\n${INDENT}`)}`;
}

export function showRun(id: string, { json }: { json?: boolean }): Promise<void> {
  return withStorageServices(async ({ runs, proposals }) => {
    const run = await requireRun(runs, id);
    const [journal, usage] = await Promise.all([runs.getJournal(run.id).read(), runs.usage.getRunUsage(run.id)]);
    if (json) return printJson({ run, spent: usage, journal, proposals: await proposals.listByRun(run.id) });
    const { actor, channel } = run.origin;
    printText(`${run.title}\n${run.id}, ${run.state}, on ${formatLocation(run)}, started by ${actor} (${channel})`);
    printText(`Used ${formatUsage(usage)}. Times are UTC.\n`);
    for (const entry of journal) printText(formatEntry(entry));
  });
}

/** Prints the journal as it grows, until the run has ended. */
export function watchRun(id: string, { json }: { json?: boolean }): Promise<void> {
  return withStorageServices(async ({ runs }) => {
    let lastEntryId: string | undefined;
    let wasActive = true;
    for (;;) {
      const run = await requireRun(runs, id);
      for (const entry of await runs.getJournal(run.id).read(lastEntryId)) {
        lastEntryId = entry.id;
        if (json) printJson(entry);
        else printText(formatEntry(entry));
      }
      // The last entry is written just after the run's state, so poll once more.
      if (!wasActive && !isActive(run)) return;
      wasActive = isActive(run);
      await sleep(WATCH_INTERVAL_MS);
    }
  });
}
