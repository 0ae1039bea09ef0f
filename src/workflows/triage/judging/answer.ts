import { z } from "zod";

const VERDICTS = [
  "canonical",
  "duplicate",
  "superseded",
  "fixed",
  "related",
  "independent",
  "security_sensitive",
  "needs_human",
  "low_signal",
] as const;

export const judgmentSchema = z.object({
  number: z.int(),
  evidence: z
    .array(z.object({ item: z.int(), quote: z.string().describe("Copied exactly from that item or its diff") }))
    .describe("Short quotations that the verdict rests on"),
  reason: z.string().describe("One or two plain sentences for the maintainer"),
  verdict: z.enum(VERDICTS).describe("low_signal only where the task allows it"),
  target: z.int().nullable().describe("The item that it duplicates, is superseded or fixed by, or is related to"),
  commit: z.string().nullable().describe("The commit that fixed it, if no pull request did"),
  when_merged: z.boolean().describe("The target is an open pull request, and this item should close once that merges"),
  carry: z.array(z.string()).describe("Passages, copied exactly, with useful facts that the target lacks"),
  question: z.string().nullable().describe("For needs_human: the one question whose answer settles it"),
  fix: z
    .enum(["none", "narrow", "broad"])
    .describe("For an issue that stays and that no pull request fixes: how large a change its fix would be"),
});

export const answerSchema = z.object({ items: z.array(judgmentSchema) });

/** The model's verdict on one item, with its evidence. */
export type Judgment = z.infer<typeof judgmentSchema>;
export type Verdict = Judgment["verdict"];

export const isClosingVerdict = (verdict: Verdict): verdict is "duplicate" | "superseded" | "fixed" | "low_signal" =>
  verdict === "duplicate" || verdict === "superseded" || verdict === "fixed" || verdict === "low_signal";

/** Creates a judgment to substitute for a missing or invalid one. */
export const createDefaultJudgment = (number: number, verdict: Verdict, reason: string): Judgment => ({
  number,
  verdict,
  reason,
  evidence: [],
  target: null,
  commit: null,
  when_merged: false,
  carry: [],
  question: null,
  fix: "none",
});
