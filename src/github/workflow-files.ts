import { z } from "zod";
import type { RepoClient } from "./client.ts";

export const WORKFLOWS_DIRECTORY = ".github/workflows";

const QUERY = `query WorkflowTrees($owner: String!, $repo: String!, $expression: String!) {
  repository(owner: $owner, name: $repo) {
    atCommit: object(expression: $expression) { oid }
    atDefaultBranch: object(expression: "HEAD:${WORKFLOWS_DIRECTORY}") { oid }
  }
}`;

const treeSchema = z.object({ oid: z.string() }).nullable();
const responseSchema = z.object({ repository: z.object({ atCommit: treeSchema, atDefaultBranch: treeSchema }) });

/** Whether the workflow files at `commit` differ from those of the default branch. */
export async function hasDifferentWorkflows(client: RepoClient, commit: string): Promise<boolean> {
  const variables = { expression: `${commit}:${WORKFLOWS_DIRECTORY}` };
  const { repository } = await client.queryGraphql(QUERY, variables, responseSchema);
  return repository.atCommit?.oid !== repository.atDefaultBranch?.oid;
}
