import { z } from "zod";
import type { CodingContext } from "../../coding/context.ts";
import type { Item } from "../../github/items.ts";
import { extractVisibleText } from "../../markdown/visible-text.ts";
import { findCommitAtDate, findNamedTags, listVersionTags } from "./history.ts";

/** Without `tag`, `commit` was the default branch's tip when the issue was filed. */
const versionSchema = z.object({ commit: z.string(), tag: z.string().optional() });

export const reportedVersionsSchema = z.tuple([versionSchema], versionSchema);
export type ReportedVersions = z.infer<typeof reportedVersionsSchema>;

/**
 * Returns the commits that the report may describe: the newest release that `requestText` or else the issue names,
 * and the commit of the day of the report, in case that release is only named as one that worked.
 */
export async function findReportedVersions(
  { mirror, base }: CodingContext,
  issue: Pick<Item, "title" | "body" | "createdAt">,
  requestText: string,
): Promise<ReportedVersions> {
  await mirror.fetchCommit(base.commit);
  const tags = await listVersionTags(mirror);
  const namedTags = findNamedTags(tags, `${issue.title}\n${extractVisibleText(issue.body)}`);
  // A version that was released after the report is more likely that of another program.
  const tag =
    findNamedTags(tags, requestText).at(-1) ??
    namedTags.findLast(({ committedAt }) => committedAt <= Date.parse(issue.createdAt)) ??
    namedTags[0];
  const commit = await findCommitAtDate(mirror, base.commit, issue.createdAt);
  if (!tag) return [{ commit }];
  return [{ commit: tag.commit, tag: tag.name }, ...(tag.commit === commit ? [] : [{ commit }])];
}
