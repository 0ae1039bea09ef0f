import { z } from "zod";
import type { RepoClient } from "./client.ts";
import { isQueryTooExpensive } from "./errors.ts";

interface Page<T> {
  nodes: (T | null)[];
  pageInfo: { hasNextPage: boolean; endCursor: string | null };
}

export const createPageSchema = <T>(node: z.ZodType<T>): z.ZodType<Page<T>> =>
  z.object({
    nodes: z.array(node.nullable()),
    pageInfo: z.object({ hasNextPage: z.boolean(), endCursor: z.string().nullable() }),
  });

/**
 * Returns all nodes of a GraphQL connection. `query` must take `$after` and `$pageSize`, and `schema` must extract the
 * connection. The page size is halved after each timeout.
 */
export async function readAllPages<T>(
  client: RepoClient,
  query: string,
  variables: Record<string, unknown> & { pageSize: number },
  schema: z.ZodType<Page<T> | undefined>,
): Promise<T[]> {
  const nodes: T[] = [];
  let { pageSize } = variables;
  for (let after: string | null = null; ; ) {
    try {
      const page: Page<T> | undefined = await client.queryGraphql(query, { ...variables, pageSize, after }, schema);
      nodes.push(...(page?.nodes.filter((node) => node !== null) ?? []));
      if (!page?.pageInfo.hasNextPage) return nodes;
      after = page.pageInfo.endCursor;
    } catch (error) {
      if (!isQueryTooExpensive(error) || pageSize === 1) throw error;
      pageSize = Math.ceil(pageSize / 2);
    }
  }
}
