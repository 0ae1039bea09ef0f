import { canSeeRepo, getAuthorAssociation, throwAppForbidden } from "../access.ts";
import { getItemUrl, serializeComment } from "../json/issues.ts";
import { REACTIONS } from "../model/comments.ts";
import { listClosingPullRequests, listIssuesClosedByPullRequest } from "../model/references.ts";
import { formatTimestamp } from "../timestamp.ts";
import { orderByDate } from "./connection.ts";

export const getItemState = (item) => (item.merged ? "MERGED" : item.state.toUpperCase());

const getIfVisible = (actor, item) => (item && !item.isRemoved && canSeeRepo(actor, item.repo) ? item : null);
const toTimelineItemType = (kind: string) => kind.replace(/\B[A-Z]/g, "_$&").toUpperCase();

/** Resolvers shared by issues, pull requests, comments and reviews. */
export const authoredContentResolvers = {
  body: ({ body }) => body ?? "",
  bodyText: ({ body }) => body ?? "",
  publishedAt: ({ createdAt }) => createdAt,
  authorAssociation: ({ author, repo }) => getAuthorAssociation(author, repo),
  viewerDidAuthor: ({ author }, _, { actor }) => author === actor.user,
  includesCreatedEdit: ({ lastEditedAt }) => Boolean(lastEditedAt),
  reactions: ({ reactions }, { content }) =>
    reactions.filter((reaction) => !content || reaction.content === REACTIONS[content]),
  reactionGroups: ({ reactions }) =>
    Object.entries(REACTIONS).map(([content, name]) => {
      const users = reactions.filter((reaction) => reaction.content === name).map(({ user }) => user);
      return { content, users, reactors: users };
    }),
};

export const commonItemResolvers = {
  ...authoredContentResolvers,
  url: getItemUrl,
  state: getItemState,
  closed: ({ state }) => state === "closed",
  activeLockReason: () => null,
  comments: ({ comments }, { orderBy }) => orderByDate(comments, orderBy),
  participants: ({ author, comments }) =>
    [...new Set([author, ...comments.map((comment) => comment.author)])].filter((user) => user?.kind === "User"),
  timelineItems({ timeline }, { itemTypes, since }, { actor }) {
    const list = timeline.filter(
      (event) =>
        (!itemTypes || itemTypes.includes(toTimelineItemType(event.kind))) &&
        (!since || event.createdAt >= formatTimestamp(since)) &&
        (!event.source || (actor.token ? !event.source.isRemoved : getIfVisible(actor, event.source))),
    );
    return { list, filteredCount: list.length };
  },
};

const resolveDuplicateOf = (source, _, { actor }) => getIfVisible(actor, source.duplicateOf);

export const itemResolvers = {
  Issue: {
    ...commonItemResolvers,
    duplicateOf: resolveDuplicateOf,
    isPinned: () => false,
    issueType: () => null,
    closedByPullRequestsReferences: (issue, { includeClosedPrs }, { actor }) =>
      listClosingPullRequests(issue).filter(
        (pull) => getIfVisible(actor, pull) && (includeClosedPrs || getItemState(pull) !== "CLOSED"),
      ),
  },
  IssueComment: {
    ...authoredContentResolvers,
    url: (comment) => serializeComment(comment).html_url,
    issue: ({ item }) => item,
    pullRequest: ({ item }) => (item.kind === "PullRequest" ? item : null),
  },
  Reaction: { content: ({ content }) => Object.keys(REACTIONS).find((name) => REACTIONS[name] === content) },
  ClosedEvent: {
    duplicateOf: resolveDuplicateOf,
    closable: ({ item }) => item,
    url: ({ item, id }) => `${getItemUrl(item)}#event-${id}`,
  },
  MarkedAsDuplicateEvent: {
    canonical: ({ canonical }, _, { actor }) => getIfVisible(actor, canonical),
    duplicate: ({ duplicate }, _, { actor }) => getIfVisible(actor, duplicate),
  },
  CrossReferencedEvent: {
    source: ({ source }, _, { actor }) => getIfVisible(actor, source) ?? throwAppForbidden(),
    referencedAt: ({ createdAt }) => createdAt,
    willCloseTarget: ({ source, target }) =>
      target.state === "open" && listIssuesClosedByPullRequest(source).includes(target),
  },
};
