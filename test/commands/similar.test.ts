import { expect, it } from "vitest";
import { failWithNoQuota, failWithRateLimit } from "../../fakes/model/steps.ts";
import { formatUtcDay } from "../../src/engine/usage-store.ts";
import { createDistinctReport, TWO_DUPLICATE_PAIRS } from "../support/backlog.ts";
import { REPO, startClaw } from "../support/claw.ts";

it("lists likely duplicates, or reports none, after one screening call or without the model", async () => {
  const claw = await startClaw({ issues: TWO_DUPLICATE_PAIRS });
  const findSimilar = async (number: number, args = "") =>
    (await claw.postComment(number, `/claw similar ${args}`, "triager"))[1];
  const reply = await findSimilar(3);
  expect(reply).toMatch(/\| #2 \| Exporting a PDF .* \| open issue \| \d+% \| may be the same \|/);
  expect(reply).not.toContain("#4");
  expect(await findSimilar(1, "#5")).toContain("| #4 |");

  const searchOnlyPattern = /\| #2 \| Exporting .* \d+% \|\n\nThis is the search's result alone, without the model\. /;
  const expectSearchResults = async (cause: string) =>
    expect((await findSimilar(3)).split(searchOnlyPattern)[1]).toContain(cause);
  claw.model.enqueueSteps("screener", failWithNoQuota(), ...Array(4).fill(failWithRateLimit()));
  await expectSearchResults("credit");
  await expectSearchResults("unavailable");
  const dailyUsageKey = `spent:${claw.repo.id}:${formatUtcDay(Date.now())}`;
  await claw.services.redis.hset(dailyUsageKey, "steps", 1e6);
  await expectSearchResults("budget");
  await claw.services.redis.del(dailyUsageKey);

  await claw.postComment(4, "This allows remote code execution.", "outsider");
  expect(await findSimilar(5)).toContain("nothing similar");
  expect(await findSimilar(4)).toContain("nothing similar");

  const { number } = await claw.github.actAs("outsider").openIssue(REPO, createDistinctReport(2));
  expect(await findSimilar(number)).toContain("nothing similar");
  expect((await claw.postComment(1, "/claw similar #99")).join()).toContain("has no issue or pull request #99");
  expect(await claw.postComment(3, "/claw similar", "outsider")).toEqual([
    expect.stringContaining("needs triage access"),
  ]);

  expect(await claw.postComment(3, "/claw distinct from #2, more like #4", "triager")).toEqual([
    expect.stringContaining("#3 is marked as distinct from #2,"),
  ]);
  expect(await findSimilar(2)).toContain("nothing similar");
  expect(claw.model.listTurns()).toEqual(claw.model.listTurns("screener"));
});

it("lets the settings map any label to a command, but never to an approval", async () => {
  const settings = "labels:\n  Dupe?: similar\n  check: 'triage #2 #3'\n  lgtm: approve\n  oops: undo\n";
  const claw = await startClaw({ issues: TWO_DUPLICATE_PAIRS, files: { ".github/claw.yml": settings } });
  const addLabel = async (name: string, login = "maintainer") => {
    await claw.github.actAs(login).addLabels(REPO, 3, name);
    await claw.waitUntilIdle();
    return claw.listBotComments(3).at(-1);
  };
  expect(await addLabel("dupe?", "triager")).toContain("| #2 |");
  await addLabel("check");
  const { id } = claw.getProposal(3);
  expect(await addLabel("lgtm")).toContain("A label cannot run `/claw approve`");
  expect(await addLabel("oops")).toContain("A label cannot run `/claw undo`");
  expect((await claw.services.proposals.get(id)).status).toBe("pending");
  expect(claw.listGatedWrites()).toEqual([]);
});
