// The history of the stored format. A released migration never changes, and works on plain JSON rather than on the
// application's schemas, which describe only the current format.
import { listFormat1DeclinedCloses, migrateProposalToFormat2 } from "./format-1-proposals.ts";

export type JsonObject = Record<string, unknown>;

/** Rewrites JSON objects that are stored as strings, hash fields or list elements. */
export interface RewriteRule {
  type: "string" | "hash" | "list";
  /** Matches the Redis key, without `KEY_PREFIX`. */
  keyPattern: RegExp;
  /** Selects the fields of a hash. The default is every field. */
  fieldPattern?: RegExp;
  /** Must be idempotent: an interrupted migration restarts from the first key. */
  rewrite(stored: JsonObject): JsonObject;
}

/** Adds members to a set that the old format lacks, from each JSON object that is stored as a string. */
export interface BackfillRule {
  keyPattern: RegExp;
  /** Receives the object after the migration's `rules` have rewritten it. */
  listMembers(stored: JsonObject): { setKey: string; members: string[] };
}

export interface Migration {
  toFormat: number;
  rules: RewriteRule[];
  backfills?: BackfillRule[];
}

export const isJsonObject = (value: unknown): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value);

function renameProperties(object: JsonObject, newNames: Record<string, string>): JsonObject {
  return Object.fromEntries(
    Object.entries(object).map(([name, value]) => [Object.hasOwn(newNames, name) ? newNames[name] : name, value]),
  );
}

/** Format 1 had one report each for format, lint and tests. Format 2 has a list of stages. */
function migrateVerifiedChangeToFormat2(verifiedChange: JsonObject): JsonObject {
  const { proof, ...otherFields } = verifiedChange;
  if (!isJsonObject(proof)) return verifiedChange;
  const { format, lint, test, baseTest, withoutFix, baseLint: _, ...verification } = proof;
  // Format 1 excused only named test failures. Without the base's other reports, a replay reaches the same verdict.
  const baseReport = isJsonObject(test) && test.complete ? baseTest : undefined;
  const stages = [
    { kind: "format", report: format },
    { kind: "lint", report: lint },
    { kind: "test", report: test, baseReport, withoutFix },
  ].flatMap((stage) => (isJsonObject(stage.report) ? [{ ...stage, command: stage.report.command }] : []));
  return { ...otherFields, verification: { ...verification, stages } };
}

/** In ascending order of `toFormat`. Add one whenever data that a release has stored would no longer parse. */
export const MIGRATIONS: readonly Migration[] = [
  {
    toFormat: 2,
    backfills: [{ keyPattern: /^proposal:[^:]+$/, listMembers: listFormat1DeclinedCloses }],
    rules: [
      // Run records.
      { type: "string", keyPattern: /^run:[^:]+$/, rewrite: (run) => ({ workflowVersion: 1, ...run }) },
      // Proposals.
      { type: "string", keyPattern: /^proposal:[^:]+$/, rewrite: migrateProposalToFormat2 },
      // Results of verification steps.
      {
        type: "hash",
        keyPattern: /^run:[^:]+:values$/,
        fieldPattern: /(^|\/)proof$/,
        rewrite: (step) => (isJsonObject(step.value) ? { value: migrateVerifiedChangeToFormat2(step.value) } : step),
      },
      // Transcripts. Only Codex entries have `heard`.
      {
        type: "list",
        keyPattern: /^run:[^:]+:lists:transcript\//,
        rewrite: (entry) => renameProperties(entry, { heard: "steerCount" }),
      },
      // Sync progress of backlog mirrors.
      {
        type: "hash",
        keyPattern: /^backlog:[^:]+:state$/,
        fieldPattern: /^progress$/,
        rewrite: (progress) =>
          renameProperties(progress, { census: "fullScan", restUntil: "pausedUntil", isFilled: "isInitialized" }),
      },
    ],
  },
];
