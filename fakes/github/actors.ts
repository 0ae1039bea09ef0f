import { canWrite } from "./access.ts";
import { requireFound } from "./errors.ts";
import { serializeCheckRun, serializeStatus } from "./json/checks.ts";
import { serializeIssue } from "./json/issues.ts";
import { addCheckRun, addStatus, findOrCreateSuite, updateCheckRun } from "./model/checks.ts";
import { deleteIssue, transferIssue } from "./model/items.ts";
import { pushFiles } from "./model/refs.ts";
import { forkRepo } from "./model/repos.ts";
import { setResolved } from "./model/reviews.ts";
import { handleApiRequest } from "./rest/index.ts";

/** Creates a client that acts as `login`, with the same authorization as over HTTP. API errors have a `status`. */
export function createUserClient(github, login: string) {
  const actor = { user: github.getAccount(login) };
  const requireRepo = (name: string) => requireFound<any>(github.findRepo(name));
  const requireItem = (repo: string, number: number) => requireFound<any>(requireRepo(repo).items.get(number));

  async function requestRest(method: string, path: string, body?: unknown): Promise<any> {
    const response = await handleApiRequest(github, {
      method,
      url: new URL(path, github.url),
      actor,
      text: JSON.stringify(body),
    });
    if (response.status < 300) return response.body;
    throw Object.assign(new Error(`${login}: ${method} ${path}: ${response.status} ${JSON.stringify(response.body)}`), {
      status: response.status,
    });
  }
  const requestIssueEndpoint = (method: string, repo: string, subpath: number | string, body?: unknown) =>
    requestRest(method, `/repos/${repo}/issues/${subpath}`, body);

  return {
    requestRest,
    /** Resolves to `{data, errors}`. */
    requestGraphql: (query: string, variables?: object) => requestRest("POST", "/graphql", { query, variables }),

    openIssue: (repo: string, issue: object) => requestRest("POST", `/repos/${repo}/issues`, issue),
    editItem: (repo: string, number: number, changes: object) => requestIssueEndpoint("PATCH", repo, number, changes),
    closeItem: (repo: string, number: number, state_reason?: string) =>
      requestIssueEndpoint("PATCH", repo, number, { state: "closed", state_reason }),
    reopenItem: (repo: string, number: number) => requestIssueEndpoint("PATCH", repo, number, { state: "open" }),
    createComment: (repo: string, number: number, body: string) =>
      requestIssueEndpoint("POST", repo, `${number}/comments`, { body }),
    editComment: (repo: string, id: number, body: string) =>
      requestIssueEndpoint("PATCH", repo, `comments/${id}`, { body }),
    deleteComment: (repo: string, id: number) => requestIssueEndpoint("DELETE", repo, `comments/${id}`),
    addLabels: (repo: string, number: number, ...labels: string[]) =>
      requestIssueEndpoint("POST", repo, `${number}/labels`, { labels }),
    removeLabel: (repo: string, number: number, label: string) =>
      requestIssueEndpoint("DELETE", repo, `${number}/labels/${encodeURIComponent(label)}`),
    addAssignees: (repo: string, number: number, ...assignees: string[]) =>
      requestIssueEndpoint("POST", repo, `${number}/assignees`, { assignees }),
    lockItem: (repo: string, number: number) => requestIssueEndpoint("PUT", repo, `${number}/lock`),
    deleteIssue: async (repo: string, number: number) => deleteIssue(actor, requireItem(repo, number)),
    transferIssue: async (repo: string, number: number, to: string) =>
      serializeIssue(transferIssue(actor, requireItem(repo, number), requireRepo(to))),

    pushFiles: async (repo: string, branch: string, files: object, options?: object) =>
      pushFiles(actor, requireRepo(repo), branch, files, options),

    /** Commits `files` to `branch` and opens a pull request from it. An existing branch needs no `files`. */
    async openPullRequest(repo: string, { files, branch, base, fork, maintainerCanModify, message, ...fields }: any) {
      const target = requireRepo(repo);
      const source = (fork ?? !canWrite(actor, target, "contents")) ? forkRepo(actor.user, target) : target;
      const number = target.lastNumber + 1;
      branch ??= `patch-${number}`;
      base ??= target.defaultBranch;
      const branchExists = source.git.refs.has(`refs/heads/${branch}`);
      if (files || !branchExists) {
        const options = {
          message: message ?? fields.title,
          from: branchExists ? undefined : target.git.resolveCommit(base),
        };
        pushFiles(actor, source, branch, files ?? { [`change-${number}.txt`]: `${fields.title}\n` }, options);
      }
      const head = `${source.owner.login}:${branch}`;
      return requestRest("POST", `/repos/${repo}/pulls`, {
        ...fields,
        head,
        base,
        maintainer_can_modify: maintainerCanModify,
      });
    },
    submitReview: (repo: string, number: number, review: object) =>
      requestRest("POST", `/repos/${repo}/pulls/${number}/reviews`, { event: "COMMENT", ...review }),
    replyToReviewComment: (repo: string, number: number, id: number, body: string) =>
      requestRest("POST", `/repos/${repo}/pulls/${number}/comments/${id}/replies`, { body }),
    async resolveThread(repo: string, number: number, commentId: number) {
      const thread = requireItem(repo, number).reviewThreads.find(({ comments }) =>
        comments.some(({ id }) => id === commentId),
      );
      setResolved(actor, requireFound(thread), true);
    },
    mergePullRequest: (repo: string, number: number, merge_method?: string) =>
      requestRest("PUT", `/repos/${repo}/pulls/${number}/merge`, { merge_method }),
  };
}

/** Creates a client that reports CI results. */
export function createCiClient(github) {
  const getActor = () => ({ user: github.getAccount("github-actions[bot]") });
  return {
    /** Reports an Actions job. Repeating `name` updates the job or, if it finished, reruns it. A null `log` is expired. */
    reportCheck(
      repo: string,
      sha: string,
      { name = "test", conclusion, log, summary, annotations, workflow = "CI", event, branch }: any = {},
    ) {
      const suite = findOrCreateSuite(github.findRepo(repo), sha, { workflow, event, branch });
      const activeRun = suite.runs.find((run) => run.name === name && !run.conclusion);
      const fields = { name, status: "in_progress", conclusion, log, output: { summary, annotations } };
      return serializeCheckRun(
        activeRun ? updateCheckRun(getActor(), activeRun, fields) : addCheckRun(getActor(), suite, fields),
      );
    },
    reportStatus: (repo: string, sha: string, status: any) =>
      serializeStatus(addStatus(getActor(), github.findRepo(repo), sha, status)),
  };
}
