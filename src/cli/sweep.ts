import type { Cluster } from "../backlog/search/clustering.ts";
import type { BacklogIndex } from "../backlog/search/index/backlog-index.ts";
import { clusterBacklog } from "../backlog/search/sweep.ts";
import { formatCount } from "../lib/format.ts";
import { OperatorError } from "../lib/user-error.ts";
import { buildIndexWithProgress, isRepository, loadBacklog } from "./backlog-source.ts";
import { formatPercent, formatTable, printJson, runWithProgress } from "./output.ts";

interface SweepOptions {
  all?: boolean;
  share?: number;
  json?: boolean;
  jobs?: string;
  repo?: string;
}

/** `claw sweep`: a backlog's clusters of likely duplicates. */
export async function printSweep(source: string, { all, share, json, ...options }: SweepOptions): Promise<void> {
  const jobs = resolveJobOutput(source, options);
  const { items, distinct } = await loadBacklog(source);
  const index = buildIndexWithProgress(items);
  const clusters = runWithProgress(
    "Comparing",
    clusterBacklog(index, { includeClosed: all, fraction: share, distinct }),
  );
  if (jobs) console.error(await (await import("./sweep-jobs.ts")).writeJobFiles(jobs, clusters, index));
  if (json) return printJson({ clusters });

  const scope = all
    ? formatCount(items.length, "item")
    : formatCount(items.filter((item) => item.state === "open").length, "open item");
  if (clusters.length > 0)
    console.log(`${formatTable(["Score", "Item", "Title"], createTableRows(clusters, index))}\n`);
  console.log(
    `${formatCount(clusters.length, "cluster")} among ${scope}.${all ? "" : " --all includes closed items."}`,
  );
}

function resolveJobOutput(
  source: string,
  { jobs: directory, repo = isRepository(source) ? source : undefined }: SweepOptions,
) {
  if (directory === undefined) return undefined;
  if (!repo) throw new OperatorError("A job file names its repository. Add `--repo owner/name`.");
  return { directory, repo };
}

function createTableRows(clusters: Cluster[], index: BacklogIndex): string[][] {
  const getTitle = (number: number) => index.get(number).item.title;
  return clusters.flatMap(({ canonical, members, score }) => [
    [formatPercent(score), `#${canonical}`, getTitle(canonical)],
    ...members.filter((member) => member !== canonical).map((member) => ["", `  #${member}`, getTitle(member)]),
  ]);
}
