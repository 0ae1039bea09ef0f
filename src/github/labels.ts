import type { RepoClient } from "./client.ts";
import { ignoreNotFound } from "./errors.ts";

export const HOLD_LABEL = "claw:hold";
export const NEEDS_HUMAN_LABEL = "claw:needs-human";

/** Label names are case-insensitive on GitHub. */
export const hasHoldLabel = (labels: string[]): boolean => labels.some((label) => label.toLowerCase() === HOLD_LABEL);

export const hasSecurityLabel = (labels: string[]): boolean =>
  labels.some((label) => /\b(?:security|vulnerabilit(?:y|ies)|cve|embargo(?:ed)?)\b/i.test(label));

export async function addLabels(client: RepoClient, number: number, labels: string[]): Promise<void> {
  const params = { ...client.repoParams, issue_number: number, labels };
  await client.request("POST /repos/{owner}/{repo}/issues/{issue_number}/labels", params);
}

export async function removeLabel(client: RepoClient, number: number, name: string): Promise<void> {
  const params = { ...client.repoParams, issue_number: number, name };
  await ignoreNotFound(client.request("DELETE /repos/{owner}/{repo}/issues/{issue_number}/labels/{name}", params));
}
