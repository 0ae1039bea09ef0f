import { FIX_SOURCE, PROJECT, REPO } from "../../coding/support.ts";
import { startClaw } from "../../support/claw.ts";

export { fenceShellScript, getLastRun } from "../../coding/support.ts";
export { REPO };

export const PASSING_PROJECT_FILES = {
  ...PROJECT,
  "add.sh": "echo $(($1 + $2))\n",
  "tests/sum.sh": '[ "$(sh add.sh 1 2)" = 3 ]\n',
};
export const BREAKING_FILES = { "add.sh": PROJECT["add.sh"] };
export const FIX_SCRIPT = `${FIX_SOURCE}; echo '# Adds.' >> add.sh`;
export const FAILING_LOG = "not ok 1 - tests/sum.sh\nok 2 - tests/zero.sh\n1..2\n";

/** Starts Claw with pull request #1 by `author`. For `outsider`, its branch is in a fork. */
export async function startWithPullRequest({ author = "maintainer", repo = {}, ...pullOptions }: any = {}) {
  const claw = await startClaw({ repos: { [REPO]: { files: { "README.md": "# Widgets\n" }, ...repo } } });
  const files = { "notes.txt": "one\n" };
  const pullRequest = await claw.github
    .actAs(author)
    .openPullRequest(REPO, { title: "Add notes", branch: "notes", files, ...pullOptions });
  return {
    claw,
    head: pullRequest.head.sha as string,
    getHeadSha: (number = 1) => claw.repo.getSha(`refs/pull/${number}/head`),
  };
}

/** Like `startWithPullRequest`, in a project with passing tests. */
export const startWithTestedPullRequest = (options = {}) =>
  startWithPullRequest({ repo: { files: PASSING_PROJECT_FILES }, ...options });
