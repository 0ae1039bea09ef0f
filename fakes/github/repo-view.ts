import { readCommit } from "./git/commits.ts";
import { serializeRelease } from "./json/git.ts";
import { serializeComment, serializeIssue } from "./json/issues.ts";
import { serializeFullPullRequest } from "./json/pull-requests.ts";
import { getWebUrl } from "./json/repos.ts";
import { serializeReview, serializeReviewComment } from "./json/reviews.ts";
import { listItems } from "./model/items.ts";
import { processQueueEntry } from "./model/merge-queue.ts";
import { deleteRepo, installApp, renameRepo, uninstallApp } from "./model/repos.ts";
import { listRefNames, resolveCommit } from "./queries/refs.ts";
import { listReviewComments } from "./queries/reviews.ts";
import { type Seed, seedItems } from "./seed.ts";

/** Gives tests direct access to `repo`. Records are returned in the REST API's format. */
export function createRepoView(repo) {
  const { github, git } = repo;
  const admin = { user: github.getAccount("admin") };
  const getSha = (ref = "HEAD"): string | undefined => resolveCommit(repo, ref);
  const listItemsOfKind = (kind: string) => listItems(repo).filter((item) => item.kind === kind);

  function requireItem(number: number) {
    if (!repo.items.has(number)) throw new Error(`${repo.fullName} has no #${number}`);
    return repo.items.get(number);
  }

  return {
    id: repo.id,
    installationId: repo.installation?.id,
    cloneUrl: getWebUrl(repo, ".git"),
    gitDir: git.dir,

    seedItems: (seeds: Seed[]) => seedItems(repo, seeds),
    setRole(login: string, role: string | null) {
      if (role) repo.roles.set(github.getAccount(login), role);
      else repo.roles.delete(github.getAccount(login));
    },
    setProtection(rules: object | undefined) {
      repo.protection = rules;
    },
    processQueueEntry: (number: number, failureReason?: string) =>
      processQueueEntry(repo.items.get(number), failureReason),
    /** Makes the next `readCount` reads of a pull request report `mergeable` as unknown. */
    delayMergeable(readCount: number) {
      repo.unknownMergeStateReads = readCount;
    },
    rename: (name: string) => renameRepo(admin, repo, name),
    install: () => installApp(repo),
    uninstall: () => uninstallApp(repo),
    delete: () => deleteRepo(admin, repo),

    getIssue: (number: number) => serializeIssue(requireItem(number)),
    listIssues: () => listItemsOfKind("Issue").map(serializeIssue),
    getCanonicalNumber: (number: number) => requireItem(number).duplicateOf?.number,
    listComments: (number: number) => requireItem(number).comments.map(serializeComment),
    listLabels: (number: number) => requireItem(number).labels.map(({ name }) => name),
    listReactions: (id: number) =>
      (repo.comments.get(id) ?? repo.reviewComments.get(id) ?? requireItem(id)).reactions.map(({ content }) => content),
    getPullRequest: (number: number) => serializeFullPullRequest(requireItem(number)),
    listPullRequests: () => listItemsOfKind("PullRequest").map(serializeFullPullRequest),
    listReviews: (number: number) => requireItem(number).reviews.map(serializeReview),
    listReviewComments: (number: number) => listReviewComments(requireItem(number)).map(serializeReviewComment),
    listReleases: () => repo.releases.map(serializeRelease),

    listBranches: () => listRefNames(repo, "refs/heads/"),
    getSha,
    getTreeSha: (ref?: string) => getSha(ref) && readCommit(git, getSha(ref)).tree,
    readFile: (ref: string, path: string) => git.readObject(`${getSha(ref)}:${path}`)?.data.toString(),
    isVerified: (ref: string) => repo.signedCommits.has(getSha(ref)),
    runGit: (...args: string[]) => git.run(args),
  };
}
