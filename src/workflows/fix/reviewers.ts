// The reviewers of a change. To add one, write its prompt and list it in `SPECIALIST_REVIEWERS`.
import type { Tier } from "../../coding/tiers.ts";

export interface Reviewer {
  /** Names its prompt, `prompts/ROLE.md`, and its model in `CLAW_ROLE_MODELS`. */
  role: string;
  /** The display name in proposals. */
  title: string;
  /** If true, the reviewer gets every tool on a disposable checkout. Otherwise it can only read and search. */
  canRunCode?: boolean;
}

/** Reviews every change line by line, and checks it against the spec. */
export const PRIMARY_REVIEWER: Reviewer = { role: "reviewer", title: "reviewer" };

const SPECIALIST_REVIEWERS: (Reviewer & { tiers: Tier[] })[] = [
  { role: "chaos", title: "chaos agent", tiers: ["large"], canRunCode: true },
  { role: "auditor", title: "whole-codebase reviewer", tiers: ["large"] },
];

export const listSpecialistReviewers = (tier: Tier): Reviewer[] =>
  SPECIALIST_REVIEWERS.filter(({ tiers }) => tiers.includes(tier));
