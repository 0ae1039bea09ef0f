import { canSeeRepo, getItemPermission, getRole, requireRead } from "../access.ts";
import { ApiError, throwApiError } from "../errors.ts";
import { getWebUrl } from "../json/repos.ts";
import { findItem } from "../model/items.ts";
import { findLabel } from "../model/labels.ts";
import { formatTimestamp } from "../timestamp.ts";
import { orderByDate } from "./connection.ts";
import { findGitObject, findRef, listRefs } from "./git.ts";
import { getItemState } from "./items.ts";

export function requireNode({ github, actor }, id: string) {
  const node = github.nodes.get(id);
  const repo = node?.kind === "Repository" ? node : node?.repo;
  const item = node?.item ?? (node?.timeline && node);
  if (!node || item?.isRemoved || (repo && !canSeeRepo(actor, repo)))
    throwApiError(404, `Could not resolve to a node with the global id of '${id}'`);
  if (item) requireRead(actor, repo, getItemPermission(item));
  return node;
}

function createItemResolver(description: string, kind?: string) {
  return (repo, { number }, { actor }) => {
    const item = findItem(repo, number);
    if (!item || (kind && item.kind !== kind))
      throwApiError(404, `Could not resolve to ${description} with the number of ${number}.`);
    requireRead(actor, repo, getItemPermission(item));
    return item;
  };
}

const previousOrders = new WeakMap<object, Map<string, { itemCount: number; list: any[] }>>();

/** Starts from the previous order, because sorting an almost sorted list takes linear time. Includes removed items. */
function orderItemsByDate(repo, kind: string, orderBy) {
  const orders = previousOrders.getOrInsert(repo, new Map());
  const orderKey = JSON.stringify([kind, orderBy]);
  const previous = orders.get(orderKey);
  // Items are never deleted from `repo.items`, so an equal count means equal items.
  const itemCount = repo.items.size;
  const items =
    previous?.itemCount === itemCount ? previous.list : [...repo.items.values()].filter((item) => item.kind === kind);
  const ordered = orderByDate(items, orderBy);
  orders.set(orderKey, { itemCount, list: ordered.list });
  return ordered;
}

function createItemListResolver(kind: string) {
  return (repo, { filterBy, orderBy, headRefName, baseRefName, ...args }, { actor }) => {
    requireRead(actor, repo, getItemPermission({ kind }));
    const { states, labels, since, createdBy, assignee } = { ...args, ...filterBy };
    const from = since && formatTimestamp(since);
    const ordered = orderItemsByDate(repo, kind, orderBy);
    const list = ordered.list.filter(
      (item) =>
        !item.isRemoved &&
        (!states || states.includes(getItemState(item))) &&
        (!from || item.updatedAt >= from) &&
        (!labels || labels.some((name) => item.labels.includes(findLabel(repo, name)))) &&
        (!createdBy || item.author?.login === createdBy) &&
        (!assignee || item.assignees.some(({ login }) => assignee === "*" || login === assignee)) &&
        (!headRefName || item.headRefName === headRefName) &&
        (!baseRefName || item.baseRefName === baseRefName),
    );
    return { ...ordered, list };
  };
}

const createContentsResolver =
  (resolve) =>
  (repo, args, { actor }) => {
    requireRead(actor, repo, "contents");
    return resolve(repo, args);
  };

const accountResolvers = {
  url: ({ github, login }) => `${github.url}/${login}`,
  avatarUrl: ({ github, id }) => `${github.url}/avatars/${id}`,
  name: () => null,
};

export const repoResolvers = {
  Query: {
    repository(_, { owner, name }, { github, actor }) {
      const repo = github.findRepo(`${owner}/${name}`);
      return canSeeRepo(actor, repo)
        ? repo
        : throwApiError(404, `Could not resolve to a Repository with the name '${owner}/${name}'.`);
    },
    node: (_, { id }, context) => requireNode(context, id),
    nodes(_, { ids }, context) {
      if (ids.length > 100) throwApiError(422, "You may not provide more than 100 node ids.");
      // Returning an error as a list element makes only that element null.
      return ids.map((id) => {
        try {
          return requireNode(context, id);
        } catch (error) {
          if (error instanceof ApiError) return error;
          throw error;
        }
      });
    },
    viewer: (_, __, { actor }) => actor.user,
    user: (_, { login }, { github }) =>
      github.accounts.get(login.toLowerCase()) ??
      throwApiError(404, `Could not resolve to a User with the login of '${login}'.`),
    rateLimit(_, __, { github, actor, cost, nodeCount }) {
      const usage = github.rateLimiter.getUsage(actor, "graphql");
      return { ...usage, cost, nodeCount, resetAt: formatTimestamp(usage.reset * 1000) };
    },
  },

  User: { ...accountResolvers, email: () => "" },
  Organization: accountResolvers,
  Bot: { ...accountResolvers, login: ({ login }) => login.replace("[bot]", "") },

  Repository: {
    nameWithOwner: (repo) => repo.fullName,
    url: (repo) => getWebUrl(repo),
    visibility: (repo) => (repo.isPrivate ? "PRIVATE" : "PUBLIC"),
    isFork: (repo) => Boolean(repo.parent),
    isEmpty: (repo) => repo.git.refs.size === 0,
    hasIssuesEnabled: () => true,
    mergeQueue: () => null,
    mergeCommitAllowed: (repo) => repo.mergeMethods.includes("merge"),
    squashMergeAllowed: (repo) => repo.mergeMethods.includes("squash"),
    rebaseMergeAllowed: (repo) => repo.mergeMethods.includes("rebase"),
    viewerPermission: (repo, _, { actor }) => (actor.token ? null : getRole(actor.user, repo)),
    issue: createItemResolver("an Issue", "Issue"),
    pullRequest: createItemResolver("a PullRequest", "PullRequest"),
    issueOrPullRequest: createItemResolver("an issue or pull request"),
    issues: createItemListResolver("Issue"),
    pullRequests: createItemListResolver("PullRequest"),
    label: (repo, { name }) => findLabel(repo, name) ?? null,
    labels: (repo, { query }) => [...repo.labels.values()].filter(({ name }) => name.includes(query ?? "")),
    collaborators: (repo, { login, query }) => ({
      list: [...repo.roles.keys()].filter((user) => (login ? user.login === login : user.login.includes(query ?? ""))),
      getEdgeFields: (user) => ({ permission: getRole(user, repo) }),
    }),
    defaultBranchRef: createContentsResolver((repo) => findRef(repo, repo.defaultBranch)),
    ref: createContentsResolver((repo, { qualifiedName }) => findRef(repo, qualifiedName)),
    refs: createContentsResolver((repo, { refPrefix }) => listRefs(repo, refPrefix)),
    object: createContentsResolver((repo, { oid, expression }) => findGitObject(repo, oid ?? expression)),
    releases: createContentsResolver((repo, { orderBy }) => orderByDate(repo.releases, orderBy)),
    release: createContentsResolver(
      (repo, { tagName }) => repo.releases.find((release) => release.tagName === tagName) ?? null,
    ),
    latestRelease: createContentsResolver(
      (repo) => repo.releases.findLast(({ isDraft, isPrerelease }) => !isDraft && !isPrerelease) ?? null,
    ),
  },

  Release: {
    url: ({ repo, tagName }) => getWebUrl(repo, `/releases/tag/${tagName}`),
    tagCommit: ({ repo, tagName }) => findGitObject(repo, tagName),
  },
};
