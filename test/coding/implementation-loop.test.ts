import { describe, expect, it } from "vitest";
import { startClaw } from "../support/claw.ts";
import { createProject, createUntestedProject, FIX_SOURCE, fenceShellScript, ISSUE } from "./support.ts";

const requestFix = (claw, script: string, number = 1) =>
  claw.postComment(number, `/claw fix\n${fenceShellScript(script)}`);

describe("the implementation loop", () => {
  it("proposes a change that no check covers, and says so first", async () => {
    const claw = await startClaw(createUntestedProject({}, "test: no-such-runner\n"));
    await requestFix(claw, "touch NOTE");
    await claw.approveProposal(1);
    const [{ body }] = claw.repo.listPullRequests();
    expect(body).toMatch(/^### Verification\s+⚠️ \*\*Not checked.*needs a program that is not installed/s);
  });

  it("rejects a patch with a secret in a file or a path, and never posts the secret", async () => {
    const claw = await startClaw(createProject({}, "rounds: 1\n"));
    const token = "ghp_$(printf 'a1B2%.0s' 1 2 3 4 5 6 7 8 9)";
    const replies = await requestFix(claw, `${FIX_SOURCE}; echo "KEY=${token}" > .env; touch "${token}"`);
    expect(replies.at(-1)).toContain("`.env` contains a secret (GitHub token)");
    expect(JSON.stringify(claw.github.requests)).not.toContain("a1B2a1B2");
  });

  it("reports the limit that an oversized patch exceeds", async () => {
    const claw = await startClaw({ ...createUntestedProject(), issues: [ISSUE, { ...ISSUE, number: 2 }] });
    const tooManyFiles = await requestFix(claw, "mkdir many; cd many; touch $(seq 3001)");
    expect(tooManyFiles.at(-1)).toMatch(/could not finish.*3,000 files/);
    const tooManyBytes = await requestFix(claw, "truncate -s 21000000 big", 2);
    expect(tooManyBytes.at(-1)).toMatch(/could not finish.*20 MB/);
  });
});
