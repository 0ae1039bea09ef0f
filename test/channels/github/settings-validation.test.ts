import { expect, it } from "vitest";
import { REPO, startClaw } from "../../support/claw.ts";

const SETTINGS_PATH = ".github/claw.yml";

it("reports a pull request's settings errors in one comment, and applies none of its settings", async () => {
  const claw = await startClaw({ files: { [SETTINGS_PATH]: "rounds: 2\n" } });
  const maintainer = claw.github.actAs("maintainer");
  const pushFiles = (files) => maintainer.pushFiles(REPO, "settings", files).then(claw.waitUntilIdle);
  const files = { [SETTINGS_PATH]: "aproval_days: 3\n'@everyone <img src=x>': 1\n" };
  const { number } = await maintainer.openPullRequest(REPO, { title: "Settings", branch: "settings", files });
  await claw.waitUntilIdle();
  expect(claw.listBotComments(number)).toEqual([expect.stringContaining("Did you mean `approval_days`?")]);
  expect(claw.listBotComments(number)[0].replace(/`[^`]*`/g, "")).not.toMatch(/@everyone|<img/);

  const countEdits = () => claw.github.writes.filter(({ action }) => action === "comment.edited").length;
  await pushFiles({ "other.txt": "The errors are unchanged." });
  expect(countEdits()).toBe(0);
  await pushFiles({ [SETTINGS_PATH]: "rounds: [" });
  expect(claw.listBotComments(number)).toEqual([expect.stringContaining("Line 1")]);
  await pushFiles({ [SETTINGS_PATH]: "labels:\n  bug: triag\n" });
  expect(claw.listBotComments(number)).toEqual([expect.stringContaining("Did you mean `/claw triage`?")]);
  await pushFiles({ [SETTINGS_PATH]: "labels:\n  bug: triage\n" });
  expect(claw.listBotComments(number)).toEqual([expect.stringContaining("is now valid")]);

  await maintainer.addLabels(REPO, number, "bug");
  await claw.waitUntilIdle();
  expect(await claw.services.runs.list()).toEqual([]);
  expect(claw.logs).toEqual([]);
});

it("posts nothing for valid settings, or for errors that the pull request did not introduce", async () => {
  const claw = await startClaw({ files: { [SETTINGS_PATH]: "round: 2\n" } });
  const maintainer = claw.github.actAs("maintainer");
  const unrelatedPullRequest = await maintainer.openPullRequest(REPO, { title: "Other", files: { "a.txt": "a" } });
  const validPullRequest = await maintainer.openPullRequest(REPO, {
    title: "Valid",
    files: { [SETTINGS_PATH]: "rounds: 2\n" },
  });
  await claw.waitUntilIdle();
  expect([
    ...claw.listBotComments(unrelatedPullRequest.number),
    ...claw.listBotComments(validPullRequest.number),
  ]).toEqual([]);
});

it("rate-limits reports to an unauthorized user, but not to a maintainer", async () => {
  const claw = await startClaw();
  const openInvalidPullRequest = (login: string, index: number) =>
    claw.github
      .actAs(login)
      .openPullRequest(REPO, { title: `Try ${index}`, files: { [SETTINGS_PATH]: `wrong_${index}: 1\n` } });
  const outsiderPullRequests = [];
  for (let index = 0; index < 7; index++) outsiderPullRequests.push(await openInvalidPullRequest("outsider", index));
  const maintainerPullRequest = await openInvalidPullRequest("maintainer", 7);
  await claw.waitUntilIdle();
  expect(outsiderPullRequests.flatMap(({ number }) => claw.listBotComments(number))).toHaveLength(5);
  expect(claw.listBotComments(maintainerPullRequest.number)).toHaveLength(1);
});
