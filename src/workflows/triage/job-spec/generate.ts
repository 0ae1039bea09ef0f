import { stringify } from "yaml";
import { escapeText } from "../../../markdown/sanitize.ts";

type Cluster = {
  repo: string;
  canonical: number;
  /** Includes the canonical item. */
  members: readonly { number: number; title: string }[];
};

/** Generates a job file that only proposes closing the cluster's duplicates. */
export function generateJobFile({ repo, canonical, members }: Cluster): { name: string; text: string } {
  const id = `cluster-${canonical}`;
  const frontMatter = stringify({
    repo,
    cluster_id: id,
    mode: "execute",
    allowed_actions: ["comment", "label", "close"],
    canonical: [`#${canonical}`],
    // The ranker's canonical item is only an estimate, so every member is a candidate for closing.
    candidates: members.map(({ number }) => `#${number}`),
    allow_instant_close: true,
    allow_post_merge_close: true,
    source: "claw_sweep",
  });
  // Titles are untrusted but a job file is trusted, so they go in YAML comments, which the model never sees.
  const titles = members.map(({ number, title }) => `# Item ${number}: ${escapeText(title, 120)}\n`).join("");
  return { name: `${id}.md`, text: `---\n${frontMatter}\n${titles}---\n` };
}
