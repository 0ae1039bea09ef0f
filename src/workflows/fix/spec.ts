import type { Redis } from "ioredis";
import { z } from "zod";
import { tierEstimateSchema } from "../../coding/tiers.ts";
import { collapseWhitespace } from "../../lib/format.ts";
import { markdown, type SafeMarkdown } from "../../lib/safe-markdown.ts";
import { redactSecrets } from "../../lib/secrets.ts";
import { DAY_MS } from "../../lib/time.ts";
import { sanitizeMarkdown } from "../../markdown/sanitize.ts";
import { RecordStore } from "../../storage/record-store.ts";

/** A maintainer approves the displayed text, so the whole spec and its objections must fit in one comment. */
const MAX_SPEC_LENGTH = 30_000;
const SPEC_TTL_MS = 90 * DAY_MS;
const MAX_REQUIREMENTS = 30;

export const specSchema = z.object({
  approach: z.string().describe("One paragraph: the problem as you found it in the code, and how it will be solved."),
  requirements: z.array(
    z.object({
      statement: z.string().describe("One behaviour that must hold afterwards. They are numbered R1, R2… for you."),
      acceptance: z.array(z.string()).describe("Checks that a test can make, each with its input and its result."),
    }),
  ),
  fixtures: z.array(z.string()).describe("Data, files and fakes that the tests need, and whether each exists."),
  outOfScope: z.array(z.string()).describe("Nearby work that this change leaves alone."),
  assumptions: z.array(z.string()).describe("Choices that you made where the request was silent."),
  tier: tierEstimateSchema,
});

export type Spec = z.infer<typeof specSchema>;

export const formatRequirementId = (index: number): SafeMarkdown => markdown`R${index + 1}`;

const formatBulletList = (items: string[]) => items.map((item) => `- ${collapseWhitespace(item)}`).join("\n");

/** The maintainer, the implementer and the reviewers all receive this same text. */
export function formatSpec({ approach, requirements, fixtures, outOfScope, assumptions }: Spec): SafeMarkdown {
  const buildSection = (heading: string, items: string[]) =>
    items.length > 0 ? [`#### ${heading}`, formatBulletList(items)] : [];
  const parts = [
    collapseWhitespace(approach),
    "#### Requirements and acceptance criteria",
    ...requirements.flatMap(({ statement, acceptance }, index) => [
      `**${formatRequirementId(index)}.** ${collapseWhitespace(statement)}`,
      formatBulletList(acceptance),
    ]),
    ...buildSection("Test fixtures", fixtures.length > 0 ? fixtures : ["None are needed."]),
    ...buildSection("Out of scope", outOfScope),
    ...buildSection("Assumptions", assumptions),
  ];
  return sanitizeMarkdown(redactSecrets(parts.join("\n\n")));
}

/** Returns error messages for the analyst. */
export function validateSpec(spec: Spec): string[] {
  const { requirements } = spec;
  const incompleteIds = requirements.flatMap(({ statement, acceptance }, index) =>
    statement.trim() && acceptance.some((check) => check.trim()) ? [] : [formatRequirementId(index)],
  );
  return [
    requirements.length === 0 && "The spec has no requirement.",
    requirements.length > MAX_REQUIREMENTS && `The spec has over ${MAX_REQUIREMENTS} requirements.`,
    incompleteIds.length > 0 && `These lack a statement or an acceptance criterion: ${incompleteIds.join(", ")}.`,
    formatSpec(spec).length > MAX_SPEC_LENGTH && `The spec is over ${MAX_SPEC_LENGTH} characters long.`,
  ].filter((problem) => problem !== false);
}

export const approvedSpecSchema = z.object({ spec: specSchema, by: z.string() });
export type ApprovedSpec = z.infer<typeof approvedSpecSchema>;

/** Stores the approved spec of issue `number` across runs, until a pull request is opened or `SPEC_TTL_MS` passes. */
export function createIssueSpecStore(redis: Redis, repoId: number, number: number) {
  const records = new RecordStore(redis, "spec", approvedSpecSchema);
  const id = `${repoId}:${number}`;
  return {
    get: () => records.get(id),
    set: (approvedSpec: ApprovedSpec) => records.setWithTtl(SPEC_TTL_MS, id, approvedSpec),
    delete: () => records.delete(id),
  };
}
