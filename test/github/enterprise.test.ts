import { expect, it } from "vitest";
import { createUntestedProject, FIX, fenceShellScript, ISSUE, parseApprovedTree } from "../coding/support.ts";
import { startClaw } from "../support/claw.ts";

it("triages and fixes on an Enterprise Server, using only /api/v3 and /api/graphql", async () => {
  const claw = await startClaw({
    ...createUntestedProject(),
    issues: [ISSUE, { ...ISSUE, number: 2 }],
    enterprise: true,
  });
  await claw.postComment(2, "/claw triage #1 #2");
  await claw.approveProposal(2);
  expect(claw.repo.getCanonicalNumber(2)).toBe(1);

  await claw.postComment(1, `/claw fix\n${fenceShellScript(FIX)}`);
  const proposal = claw.getProposal(1);
  await claw.approveProposal(1);
  expect(claw.repo.getTreeSha(claw.repo.listPullRequests()[0].head.ref)).toBe(parseApprovedTree(proposal));

  const pathPrefixes = claw.github.requests.map(
    ({ path }) => /^\/(api\/(v3(?!\/graphql)|graphql)|acme\/widgets\.git)/.exec(path)?.[0] ?? path,
  );
  expect(new Set(pathPrefixes)).toEqual(new Set(["/api/v3", "/api/graphql", "/acme/widgets.git"]));
  expect(claw.logs).toEqual([]);
});
