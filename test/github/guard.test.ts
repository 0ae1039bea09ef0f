import { expect, it } from "vitest";
import { REPO, startClaw } from "../support/claw.ts";
import { createCrashReport } from "../support/duplicates.ts";

it("rejects every write outside the gate except Claw's own comments, reactions and labels", async () => {
  const claw = await startClaw({
    issues: [createCrashReport(12)],
    files: { ".github/claw.yml": "allowed_labels: [needs info]\n" },
  });
  const client = await claw.services.github.getClientByName(REPO);
  const userComment = await claw.github.actAs("maintainer").createComment(REPO, 12, "Mine");
  const sendRequest = (route, params = {}) => client.request(route.replace(" ~", ` /repos/${REPO}`), params);

  const forbiddenRequests = [
    ["PATCH ~/issues/12", { state: "closed" }],
    ["POST ~/issues", { title: "New" }],
    ["POST ~/pulls", { title: "New", head: "a", base: "main" }],
    ["PUT ~/pulls/12/merge"],
    ["POST ~/git/refs", { ref: "refs/heads/a", sha: claw.repo.getSha("main") }],
    ["PUT ~/contents/a", { message: "a", content: "" }],
    ["POST ~/releases", { tag_name: "v1" }],
    ["POST ~/pulls/12/reviews", { event: "APPROVE" }],
    ["POST ~/issues/12/labels", { labels: ["claw:ok", "deploy"] }],
    ["PUT ~/issues/12/labels", { labels: ["claw:ok"] }],
    ["DELETE ~/issues/12/labels/bug"],
    [`PATCH ~/issues/comments/${userComment.id}`, { body: "/claw approve" }],
    [`DELETE ~/issues/comments/${userComment.id}`],
    ["POST /repos/acme/other/issues/1/comments", { body: "Hello" }],
    ["POST /graphql", { query: 'mutation { closeIssue(input: {issueId: "x"}) { clientMutationId } }' }],
  ];
  for (const [route, params] of forbiddenRequests)
    await expect(sendRequest(route, params), route).rejects.toThrow("only the gate");
  expect(claw.github.writes.filter(({ by }) => by === "claw[bot]")).toEqual([]);

  await client.comments.upsert(12, "key", "One");
  await client.comments.upsert(12, "key", "Two");
  await sendRequest("POST ~/issues/12/labels", { labels: ["claw:ok", "needs info"] });
  await sendRequest("DELETE ~/issues/12/labels/{name}", { name: "claw:ok" });
  expect([claw.listBotComments(12), claw.repo.listLabels(12)]).toEqual([
    [expect.stringMatching(/^Two/)],
    ["needs info"],
  ]);
});
