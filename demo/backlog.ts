import { readBacklog } from "../src/backlog/file.ts";

/** Accepts the formats of `gh` and of the REST and GraphQL APIs. `author` is null for a deleted account. */
const toCommentSeed = ({ author, user, body, createdAt, created_at }) => ({
  author: typeof author === "string" ? author : author === null ? null : (author ?? user)?.login || undefined,
  body,
  createdAt: createdAt ?? created_at,
});

/** Reads a backlog file as seeds for the fake GitHub, with each item's comments. */
export async function readBacklogSeeds(path: string) {
  const commentsByNumber = new Map();
  const items = await readBacklog(path, ({ number }, { comments }: any) => {
    // The REST API has a count in place of the comments.
    const commentList = comments?.nodes ?? comments;
    commentsByNumber.set(number, Array.isArray(commentList) ? commentList.map(toCommentSeed) : []);
  });
  return items.map(({ kind, files, closedAt, duplicateOf, ...item }) => ({
    ...item,
    author: "outsider",
    closedAt: closedAt ?? undefined,
    duplicateOf: duplicateOf ?? undefined,
    comments: commentsByNumber.get(item.number),
    ...(kind === "pr" && { pull: { files } }),
  }));
}
