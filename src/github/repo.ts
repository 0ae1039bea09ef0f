import { z } from "zod";

export const repoSchema = z.object({
  id: z.number(),
  installationId: z.number(),
  /** `owner/name`. It can change, so stored data is keyed by `id`. */
  fullName: z.string(),
  private: z.boolean(),
});

export type Repo = z.infer<typeof repoSchema>;

export const threadSchema = z.object({ number: z.number(), isPull: z.boolean() });

/** The conversation of an issue or pull request. */
export type Thread = z.infer<typeof threadSchema>;

export function splitRepoName(fullName: string): { owner: string; repo: string } {
  const [owner = "", repo = ""] = fullName.split("/");
  return { owner, repo };
}

export const isSameLogin = (left: string, right: string): boolean => left.toLowerCase() === right.toLowerCase();
