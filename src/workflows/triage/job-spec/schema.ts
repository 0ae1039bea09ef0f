import { z } from "zod";
import { createSectionSchema, itemRefSchema } from "../../../config/schemas.ts";

const JOB_ACTIONS = ["comment", "label", "close", "merge", "fix", "raise_pr"] as const;
/** In ascending order of permissions. */
export const TRIAGE_MODES = ["plan", "execute", "autonomous"] as const;
export const MAX_TRIAGE_ITEMS = 200;

const textSchema = z.string().trim();
const flagSchema = z.boolean().default(false);
const itemListSchema = z
  .array(itemRefSchema)
  .max(MAX_TRIAGE_ITEMS)
  .transform((numbers) => [...new Set(numbers)])
  .default([]);

/** The names that `git check-ref-format` accepts, except with a leading dash, which git would parse as an option. */
const BRANCH_NAME_PATTERN = /^(?![-/.]|.*(?:\.\.|\/[/.]|@\{|\.lock(?:\/|$)|[/.]$))[^\s\p{Cc}~^:?*[\\]{1,200}$/u;

export const frontMatterSchema = createSectionSchema({
  repo: textSchema.regex(/^[\w.-]+\/[\w.-]+$/, "must be `owner/name`"),
  cluster_id: z.union([textSchema.min(1).max(200), z.int().transform(String)], "must be a name for the cluster"),
  mode: z.enum(TRIAGE_MODES),
  allowed_actions: z.array(z.enum(JOB_ACTIONS)),
  blocked_actions: z.array(z.enum([...JOB_ACTIONS, "force_push", "bypass_checks"])).default([]),
  require_human_for: z.array(textSchema.min(1)).default([]),

  canonical: itemListSchema,
  candidates: itemListSchema,
  cluster_refs: itemListSchema,
  maintainer_close_refs: itemListSchema,
  security_override_refs: itemListSchema,

  allow_instant_close: flagSchema,
  allow_fix_pr: flagSchema,
  allow_merge: flagSchema,
  allow_post_merge_close: flagSchema,
  allow_unmerged_fix_close: flagSchema,
  allow_low_signal_pr_close: flagSchema,
  allow_broad_fix_artifacts: flagSchema,
  require_fix_before_close: flagSchema,
  security_sensitive: flagSchema,

  triage_policy: z.enum(["low_signal_prs"]).optional(),
  security_policy: z.enum(["central_security_only"]).optional(),
  target_branch: textSchema.regex(BRANCH_NAME_PATTERN, "must be a branch name").optional(),
  canonical_hint: textSchema.optional(),
  notes: textSchema.optional(),
  maintainer_calibration: z.array(textSchema.min(1)).default([]),
  source: textSchema.optional(),
  commit_sha: z
    .string()
    .regex(/^[\da-f]{7,64}$/i, "must be a commit's hash")
    .optional(),
});

export const FRONT_MATTER_KEYS = Object.keys(frontMatterSchema.out.shape);

export type JobAction = (typeof JOB_ACTIONS)[number];
export type FrontMatter = z.output<typeof frontMatterSchema>;

/** A parsed job file: its front matter with defaults applied, and the Markdown body. */
export type JobSpec = FrontMatter & { path: string; body: string };

/** Returns every item that a run of `job` reads. */
export function listJobSpecItems(job: FrontMatter): number[] {
  return [...new Set([...job.canonical, ...job.candidates, ...job.cluster_refs])];
}
