// The search and filters of the list pages. They are query parameters, so a filtered list can be bookmarked.
import { z } from "zod";
import { formatUtcDay } from "../../engine/usage-store.ts";

const MAX_QUERY_LENGTH = 200;

const textSchema = z.string().trim().catch("");
const dateSchema = z.iso.date().catch("");

export const listFilterSchema = z.object({
  q: textSchema.transform((query) => query.slice(0, MAX_QUERY_LENGTH)),
  state: textSchema,
  kind: textSchema,
  from: dateSchema,
  to: dateSchema,
  page: z.coerce.number().int().min(1).max(1e9).catch(1),
});
export type ListFilter = z.infer<typeof listFilterSchema>;

export function matchesFields(
  filter: ListFilter,
  record: { state: string; kind?: string; timestamp: number },
): boolean {
  const day = formatUtcDay(record.timestamp);
  return (
    (!filter.state || filter.state === record.state) &&
    (!filter.kind || filter.kind === record.kind) &&
    day >= filter.from &&
    (!filter.to || day <= filter.to)
  );
}

/** Returns a predicate for texts that contain every word of `query`. `#12` does not match `#123`. */
export function createTextMatcher(query: string): (...texts: (string | undefined)[]) => boolean {
  const patterns = query
    .split(/\s+|(?=#\d)/)
    .map((word) => new RegExp(/^#?\d+$/.test(word) ? `#${word.replace("#", "")}\\b` : RegExp.escape(word), "i"));
  return (...texts) => {
    const text = texts.join("\n");
    return patterns.every((pattern) => pattern.test(text));
  };
}

/** Returns the relative URL of page `page` of the list that `filter` selects. */
export function buildListUrl(filter: ListFilter, page: number): string {
  const parameters = Object.entries({ ...filter, page: String(page) }).filter(([, value]) => value !== "");
  return `?${new URLSearchParams(parameters)}`;
}
