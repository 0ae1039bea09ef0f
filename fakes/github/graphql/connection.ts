import { GraphQLError } from "graphql";

const CURSOR_PREFIX = "cursor:v2:";
const DATE_FIELDS = { CREATED_AT: "createdAt", UPDATED_AT: "updatedAt" };

/** Sorts `list` by date. Cursors encode the date instead of the index, so they stay valid when the list changes. */
export function orderByDate(list: any[], orderBy?: { field: string; direction: string }) {
  const { field = "CREATED_AT", direction = "ASC" } = orderBy ?? {};
  const date = DATE_FIELDS[field];
  if (!date) throw new Error(`The fake GitHub cannot order by ${field}`);
  const getKey = (node) => [node[date], node.id];
  const sign = direction === "ASC" ? 1 : -1;
  const compare = (dateA, idA, dateB, idB) => sign * (dateA === dateB ? idA - idB : dateA < dateB ? -1 : 1);
  const compareKeys = (a, b) => compare(a[0], a[1], b[0], b[1]);
  return { list: list.toSorted((a, b) => compare(a[date], a.id, b[date], b.id)), getKey, compareKeys };
}

/** Returns one page of `value`: an array, a result of `orderByDate`, or `{list}` with extra connection fields. */
export function buildConnection(value, { first, last, after, before }) {
  const {
    list,
    getKey = (_, index) => index,
    compareKeys = (a, b) => a - b,
    getEdgeFields,
    ...extra
  } = Array.isArray(value) ? ({ list: value } as any) : value;
  const findCursorIndex = (cursor: string, minOrder: number) => {
    const key = decodeCursor(cursor);
    const index = list.findIndex((node, nodeIndex) => compareKeys(getKey(node, nodeIndex), key) >= minOrder);
    return index < 0 ? list.length : index;
  };
  let start = after ? findCursorIndex(after, 1) : 0;
  let end = before ? findCursorIndex(before, 0) : list.length;
  if (first != null) end = Math.min(end, start + first);
  if (last != null) start = Math.max(start, end - last);

  const nodes = list.slice(start, end);
  const edges = nodes.map((node, offset) => ({
    node,
    cursor: btoa(CURSOR_PREFIX + JSON.stringify(getKey(node, start + offset))),
    ...getEdgeFields?.(node),
  }));
  const cursors = { startCursor: edges[0]?.cursor ?? null, endCursor: edges.at(-1)?.cursor ?? null };
  return {
    nodes,
    edges,
    totalCount: list.length,
    pageInfo: { hasNextPage: end < list.length, hasPreviousPage: start > 0, ...cursors },
    ...extra,
  };
}

function decodeCursor(cursor: string) {
  const text = Buffer.from(cursor, "base64").toString();
  if (text.startsWith(CURSOR_PREFIX)) return JSON.parse(text.slice(CURSOR_PREFIX.length));
  throw new GraphQLError(`\`${cursor}\` does not appear to be a valid cursor.`, {
    extensions: { type: "INVALID_CURSOR_ARGUMENTS" },
  });
}
