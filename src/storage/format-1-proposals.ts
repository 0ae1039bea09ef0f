// Frozen: these are the key orders of format 1's action schemas, which determined the bytes of each proposal digest.

/** Object keys in serialization order. A tuple gives the layout of a nested object, or of each element of an array. */
type Layout = (string | [key: string, layout: Layout])[];
type JsonObject = Record<string, unknown>;

const SNAPSHOT: Layout = ["number", "title", "content", "turnedAt", "assignees", "lastCommentId"];
const CHANGE: Layout = ["base", "tree"];

const ACTION_LAYOUTS: Record<string, Layout> = {
  carry: ["number", ["notes", ["from", "markdown"]]],
  close: [["item", SNAPSHOT], "reason", ["survivor", SNAPSHOT], "commit", "whenMerged", "comment"],
  consent: ["markdown"],
  merge: [["pull", SNAPSHOT], "head", "baseBranch", "method"],
  open_issue: ["repoId", "repoName", "title", "body"],
  open_pull: [["change", CHANGE], "branch", "baseBranch", "title", "body", "commitMessage", ["issue", SNAPSHOT]],
  push: ["pull", "fork", "branch", "head", ["content", [["change", CHANGE], "message", "commit"]]],
  release: ["tag", "commit", "prerelease", "notes"],
  reopen: ["number", "distinctFrom", "comment"],
};

function orderKeys(value: unknown, layout: Layout): unknown {
  if (value === undefined) return undefined;
  if (Array.isArray(value)) return value.map((element) => orderKeys(element, layout));
  const object = value as JsonObject;
  return Object.fromEntries(
    layout.map((field) =>
      typeof field === "string" ? [field, object[field]] : [field[0], orderKeys(object[field[0]], field[1])],
    ),
  );
}

/**
 * Replaces the digest inputs of a `proposal:ID` record with `canonicalJson`, the exact bytes that format 1 hashed, so
 * that `digest` stays valid. Idempotent.
 */
export function migrateProposalToFormat2(record: JsonObject): JsonObject {
  if ("canonicalJson" in record) return record;
  const { title, actions, evidence, diff, ...rest } = record;
  const orderedActions = (actions as { kind: string }[]).map((action) =>
    orderKeys(action, ["chained", "kind", ...(ACTION_LAYOUTS[action.kind] ?? [])]),
  );
  return { ...rest, canonicalJson: JSON.stringify([rest.id, rest.repoId, title, orderedActions, evidence, diff]) };
}

type StoredAction =
  | { kind: "close"; item: { number: number }; survivor?: { number: number } }
  | { kind: "reopen"; number: number; distinctFrom?: number };

const getCloseKey = (number: number, canonicalNumber = 0) =>
  `${Math.min(number, canonicalNumber)}-${Math.max(number, canonicalNumber)}`;

/** Returns the closes of a migrated `record` that a maintainer rejected, excluded or undid, as format 2 stores them. */
export function listFormat1DeclinedCloses(record: JsonObject): { setKey: string; members: string[] } {
  const [, , , actions] = JSON.parse(String(record.canonicalJson)) as [unknown, unknown, unknown, StoredAction[]];
  const outcomes = record.outcomes as Record<number, { status: string } | undefined>;
  const members = actions.flatMap((action, index) => {
    const status = outcomes[index]?.status;
    if (action.kind === "reopen" && status === "done") return getCloseKey(action.number, action.distinctFrom);
    const isDeclined = status ? status === "left out" : record.status === "rejected";
    return action.kind === "close" && isDeclined ? getCloseKey(action.item.number, action.survivor?.number) : [];
  });
  return { setKey: `declined-closes:${record.repoId}`, members };
}
