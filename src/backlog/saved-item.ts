import { z } from "zod";
import { findMarkedCanonical } from "./duplicate-marks.ts";
import { type BacklogItem, UNKNOWN_CREATED_AT } from "./item.ts";

const numericStringSchema = z
  .string()
  .regex(/^#?\d+$/)
  .transform((text) => Number(text.replace("#", "")));
const itemNumberSchema = z.union([z.number(), numericStringSchema], "expected an item number").pipe(z.int().positive());
const itemReferenceSchema = z.union([
  itemNumberSchema,
  z.object({ number: itemNumberSchema }).transform((item) => item.number),
]);
const labelSchema = z.union([z.string(), z.object({ name: z.string() }).transform((label) => label.name)]);
const pathSchema = z.union([z.string(), z.object({ path: z.string() }).transform((file) => file.path)]);
const commentSchema = z
  .object({
    body: z.string(),
    url: z.string().nullish(),
    authorAssociation: z.string().optional(),
    author_association: z.string().default("NONE"),
  })
  .transform((comment) => ({ ...comment, authorAssociation: comment.authorAssociation ?? comment.author_association }));
const canonicalSchema = z.union([
  itemNumberSchema.transform((number) => ({ number, url: undefined })),
  z.object({ number: itemNumberSchema, url: z.string().nullish() }),
]);

/** Accepts a plain array, or a GraphQL connection. */
const createListSchema = <Element>(elementSchema: z.ZodType<Element>) =>
  z.union([z.array(elementSchema), z.object({ nodes: z.array(elementSchema) }).transform(({ nodes }) => nodes)]);

// Older versions of `gh` write the year 1 for an item that is not closed.
const timestampSchema = z
  .string()
  .transform((text) => text.replace(" ", "T").replace(/([+-]\d\d)(\d\d)$/, "$1:$2"))
  .pipe(z.union([z.iso.datetime({ offset: true }), z.iso.date()], "expected a time such as 2024-05-01T09:30:00Z"))
  .transform((text) => (text.startsWith("0001") ? null : new Date(text).toISOString()))
  .nullish();

const savedFieldsSchema = z.object({
  number: itemNumberSchema,
  kind: z.enum(["issue", "pr"]).optional(),
  title: z.string(),
  body: z.string().nullish(),
  createdAt: timestampSchema,
  created_at: timestampSchema,
  closedAt: timestampSchema,
  closed_at: timestampSchema,
  state: z
    .string()
    .toLowerCase()
    .pipe(z.enum(["open", "closed", "merged"]))
    .optional(),
  closed: z.boolean().nullish(),
  labels: createListSchema(labelSchema).nullish(),
  duplicateOf: canonicalSchema.nullish(),
  stateReason: z.string().nullish(),
  state_reason: z.string().nullish(),
  files: createListSchema(pathSchema).nullish(),
  closes: z.array(itemReferenceSchema).nullish(),
  closingIssuesReferences: createListSchema(itemReferenceSchema).nullish(),
  // The REST API returns a comment count, while `gh` returns the comments.
  comments: z.union([createListSchema(commentSchema), z.number().transform(() => [])]).nullish(),
  url: z.string().nullish(),
  isPullRequest: z.boolean().nullish(),
  pull_request: z.unknown().optional(),
  isDraft: z.unknown().optional(),
  headRefName: z.unknown().optional(),
  head: z.unknown().optional(),
});

type SavedFields = z.infer<typeof savedFieldsSchema>;

/** Returns `owner/name` from the web or API URL of an item or comment. */
const parseRepositoryName = (url: string | null | undefined): string | undefined =>
  /\/([\w.-]+\/[\w.-]+)\/(?:issues|pulls?)\//.exec(url ?? "")?.[1];

/** GitHub's own `duplicateOf` takes precedence over comments. A canonical item in another repository is ignored. */
function findCanonicalNumber(saved: SavedFields, isOpen: boolean): number | null {
  const { number, duplicateOf, stateReason = saved.state_reason } = saved;
  const comments = saved.comments ?? [];
  const repoName = parseRepositoryName(saved.url ?? comments[0]?.url);
  if (!duplicateOf) return isOpen ? null : findMarkedCanonical({ number, stateReason, comments }, repoName);
  const canonicalRepoName = parseRepositoryName(duplicateOf.url);
  return repoName && canonicalRepoName && repoName !== canonicalRepoName ? null : duplicateOf.number;
}

function isPullRequest(saved: SavedFields): boolean {
  if (saved.isPullRequest != null) return saved.isPullRequest;
  const pullRequestFields = [
    saved.pull_request,
    saved.isDraft,
    saved.headRefName,
    saved.head,
    saved.files,
    saved.closingIssuesReferences,
  ];
  return (
    pullRequestFields.some((field) => field != null) ||
    saved.state === "merged" ||
    /\/pulls?\/\d+$/.test(saved.url ?? "")
  );
}

/** Parses an item in the format of `gh`, the REST or GraphQL API, or Claw's JSON Lines. */
export const savedItemSchema = savedFieldsSchema.transform((saved): BacklogItem => {
  const closedAt = saved.closedAt ?? saved.closed_at ?? null;
  const isOpen = saved.state ? saved.state === "open" : !saved.closed && closedAt === null;
  const closes = saved.closes ?? saved.closingIssuesReferences;
  return {
    number: saved.number,
    kind: saved.kind ?? (isPullRequest(saved) ? "pr" : "issue"),
    title: saved.title,
    body: saved.body ?? "",
    createdAt: saved.createdAt ?? saved.created_at ?? UNKNOWN_CREATED_AT,
    closedAt: isOpen ? null : closedAt,
    state: isOpen ? "open" : "closed",
    labels: saved.labels ?? [],
    duplicateOf: findCanonicalNumber(saved, isOpen),
    ...(saved.files && { files: saved.files }),
    ...(closes && { closes }),
  };
});
