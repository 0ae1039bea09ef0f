import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Cluster } from "../backlog/search/clustering.ts";
import type { BacklogIndex } from "../backlog/search/index/backlog-index.ts";
import { getErrorMessage } from "../lib/errors.ts";
import { formatCount } from "../lib/format.ts";
import { OperatorError } from "../lib/user-error.ts";
import { generateJobFile } from "../workflows/triage/job-spec/generate.ts";
import { MAX_TRIAGE_ITEMS } from "../workflows/triage/job-spec/schema.ts";

/** Writes a job file for each cluster and returns a summary. An existing file may have been edited, so it is kept. */
export async function writeJobFiles(
  { directory, repo }: { directory: string; repo: string },
  clusters: Cluster[],
  index: BacklogIndex,
): Promise<string> {
  const jobs = clusters.map(({ canonical, members }) => {
    const numbers = [...new Set([canonical, ...members])].slice(0, MAX_TRIAGE_ITEMS);
    return generateJobFile({ repo, canonical, members: numbers.map((number) => index.get(number).item) });
  });
  const newJobs = jobs.filter(({ name }) => !existsSync(join(directory, name)));
  try {
    await mkdir(directory, { recursive: true });
    for (const { name, text } of newJobs) await writeFile(join(directory, name), text, { flag: "wx" });
  } catch (error) {
    throw new OperatorError(`Cannot write job files to ${directory}: ${getErrorMessage(error)}`);
  }
  const existingNote =
    jobs.length > newJobs.length ? `, and kept ${jobs.length - newJobs.length} that already existed` : "";
  return `Wrote ${formatCount(newJobs.length, "job file")} to ${directory}${existingNote}.`;
}
