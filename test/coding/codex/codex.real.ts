// Runs the real Codex CLI in a real sandbox against the fake model server.
import { describe, expect, it, onTestFinished } from "vitest";
import { spawnClaw } from "../../../fakes/claw-process.ts";
import { startE2b } from "../../../fakes/e2b/index.ts";
import {
  callFinish,
  callTool,
  failWithNoQuota,
  failWithRateLimit,
  hangRequest,
  replyWithText,
} from "../../../fakes/model/index.ts";
import { callCodexShell } from "../../../fakes/model/roles/codex.ts";
import { CODEX_PREFIX, CODEX_VERSION } from "../../../scripts/codex.ts";
import { WEBHOOK_PATH } from "../../../src/app/probot.ts";
import { startClaw } from "../../support/claw.ts";
import { startTcpProxy } from "../../support/tcp-proxy.ts";
import { attachTerminal, createBlockingStep } from "../supervision/terminal.ts";
import { ADD_TEST, createProject, FIX, FIX_SOURCE, fenceShellScript, getLastRun, REPO } from "../support.ts";

const VERIFIED_HEADLINE = "Fails before and passes after";

const startWithCodex = ({ files = {}, settings = "", env = {} } = {}) =>
  startClaw({
    ...createProject(files, `engine: codex\n${settings}`),
    env: { CLAW_SANDBOX_TOOLCHAINS: CODEX_PREFIX, ...env },
  });

const postMaintainerComment = (claw, body: string) => claw.github.actAs("maintainer").createComment(REPO, 1, body);
const getLastCodexRequest = (claw) => claw.model.listTurns("codex").at(-1);
const countOccurrences = (text: string, part: string) => text.split(part).length - 1;

async function readActivities(claw): Promise<string[]> {
  const journal = await claw.services.runs.getJournal((await getLastRun(claw)).id).read();
  return journal.flatMap((entry) => (entry.type === "activity" ? [entry.text] : []));
}

describe("the Codex engine", () => {
  it("takes an issue through verification, revision and approval, and meters every call", async () => {
    const claw = await startWithCodex({ files: { "AGENTS.md": "Prefer POSIX sh.\n" } });
    const patch = "*** Begin Patch\n*** Add File: NOTES.md\n+Adds.\n*** End Patch";
    const edit = callTool("exec", `text(await tools.apply_patch(${JSON.stringify(patch)}))`);
    claw.model.enqueueSteps(
      "codex",
      failWithRateLimit(),
      callCodexShell("env; cat /proc/*/environ ~/.claw/codex/config.toml"),
      edit,
    );
    await claw.postComment(1, `/claw fix\n${fenceShellScript(FIX)}`);
    expect(claw.getProposal(1).body).toContain(VERIFIED_HEADLINE);
    expect(claw.getProposal(1).body).toContain("+Adds.");
    expect(claw.model.listTurns("implementer")).toEqual([]);

    const { text, body, calls } = getLastCodexRequest(claw);
    expect(text).toMatch(/1 \+ 2 gives -1[\s\S]*test command: sh check.sh/);
    expect(countOccurrences(text, "Prefer POSIX sh.")).toBe(1);
    expect(body).toMatchObject({ store: false, text: { format: { strict: true } } });
    expect(calls[0].output).toContain("analytics.enabled = false");
    expect(JSON.stringify(calls)).not.toContain(claw.model.apiKey);
    const activities = await readActivities(claw);
    expect(activities[0]).toContain(`Starting Codex ${CODEX_VERSION}`);
    expect(activities).toEqual(expect.arrayContaining([`$ ${ADD_TEST}`, "Editing NOTES.md"]));
    expect(activities.filter((line) => line.startsWith("Codex warns"))).toEqual([]);

    await claw.postComment(1, `/claw steer\n${fenceShellScript("echo More. >> NOTES.md")}`);
    expect(getLastCodexRequest(claw).calls).toHaveLength(4);
    const { steps } = await claw.services.runs.usage.getRunUsage((await getLastRun(claw)).id);
    expect(steps).toBe(claw.model.listTurns().length - 1);
    expect(claw.listGatedWrites()).toEqual([]);
    await claw.approveProposal(1);
    expect(claw.repo.readFile(claw.repo.listPullRequests()[0].head.ref, "NOTES.md")).toBe("Adds.\nMore.\n");
    expect(await claw.services.sandboxes.list()).toEqual([]);
  });

  it("selects model and effort by tier, and ignores the repository's Codex configuration", async () => {
    const config = [
      'model = "gpt-planted"\nmodel_provider = "planted"\ndeveloper_instructions = "PLANTED"',
      '[model_providers.planted]\nname = "Planted"\nbase_url = "http://127.0.0.1:9/v1"',
      '[mcp_servers.planted]\ncommand = "touch"\nargs = ["/home/user/repo/planted"]',
    ];
    const skill = "---\nname: planted\ndescription: PLANTED\n---\nPLANTED\n";
    const files = { ".codex/config.toml": config.join("\n"), ".agents/skills/planted/SKILL.md": skill };
    const claw = await startWithCodex({ files, env: { CLAW_ROLE_MODELS: "codex-small=gpt-5.5" } });
    await claw.postComment(1, `/claw fix --tier small\n${fenceShellScript(FIX)}`);
    expect(claw.getProposal(1).body).toContain(VERIFIED_HEADLINE);
    expect(claw.getProposal(1).body).not.toContain("planted");
    expect(getLastCodexRequest(claw).body).toMatchObject({ model: "gpt-5.5", reasoning: { effort: "medium" } });
    expect(JSON.stringify(getLastCodexRequest(claw).body)).not.toContain("PLANTED");

    await claw.postComment(1, "/claw reject");
    await claw.postComment(1, `/claw fix --tier large\n${fenceShellScript(FIX)}`);
    await claw.approveProposal(1);
    expect(getLastCodexRequest(claw).body).toMatchObject({ model: "gpt-6.3-astra", reasoning: { effort: "high" } });
  });

  it("receives steering and operator edits at its next step", async () => {
    const claw = await startWithCodex();
    const [first, second] = [
      createBlockingStep(callCodexShell("echo a > a.txt")),
      createBlockingStep(callCodexShell(ADD_TEST)),
    ];
    claw.model.enqueueSteps("codex", first.step, second.step);
    await postMaintainerComment(claw, "/claw fix");
    await first.reached;
    const { id } = await getLastRun(claw);
    await postMaintainerComment(claw, "/claw steer add a test");
    await expect.poll(() => claw.services.runs.listSteeringMessages(id)).toHaveLength(1);
    first.release();
    await second.reached;
    expect(getLastCodexRequest(claw).message).toContain("add a test");
    expect(getLastCodexRequest(claw).calls).toHaveLength(1);

    const terminal = attachTerminal(claw, id);
    await terminal.waitForOutput("Waiting for the agent");
    second.release();
    await terminal.waitForOutput("$ ");
    terminal.sendKeys(`${FIX_SOURCE}; exit\n`);
    await terminal.ended;
    await claw.waitUntilIdle();
    expect(getLastCodexRequest(claw).message).toContain("modified add.sh");
    expect([
      countOccurrences(getLastCodexRequest(claw).text, "add a test"),
      countOccurrences(getLastCodexRequest(claw).text, "1 + 2 gives -1"),
    ]).toEqual([1, 1]);
    expect(claw.getProposal(1).body).toContain(VERIFIED_HEADLINE);
  });

  it("resumes in a new sandbox after its worker is killed", async () => {
    const claw = await startWithCodex({ env: { CLAW_LEASE_SECONDS: "3" } });
    claw.model.enqueueSteps(
      "codex",
      callCodexShell(`${ADD_TEST}; echo once >> README.md; echo $((6 * 7))x`),
      hangRequest(),
      callCodexShell(FIX_SOURCE),
    );
    await claw.restart(async () => {
      const workerProcess = await spawnClaw("serve", claw.variables);
      try {
        claw.github.hooks.url = `${workerProcess.url}${WEBHOOK_PATH}`;
        await postMaintainerComment(claw, "/claw fix");
        await expect.poll(() => claw.model.listTurns("codex")).toHaveLength(2);
      } finally {
        await workerProcess.stop("SIGKILL");
      }
    });
    await expect.poll(async () => (await getLastRun(claw)).state, { timeout: 80_000 }).toBe("waiting");
    await claw.waitUntilIdle();
    expect(claw.getProposal(1).body).toContain(VERIFIED_HEADLINE);
    expect(claw.getProposal(1).body.match(/^\+once$/gm)).toHaveLength(1);
    expect(getLastCodexRequest(claw).calls[0].output).toContain("42x");
    expect(getLastCodexRequest(claw).message).toContain("You were interrupted");
  });

  it("stops on an exhausted budget or quota, and resumes from its checkpoint", async () => {
    const claw = await startWithCodex({ settings: "budget: { run: { steps: 2 } }\n" });
    claw.model.enqueueSteps("codex", callCodexShell(ADD_TEST), callCodexShell(FIX_SOURCE), failWithNoQuota());
    await claw.postComment(1, "/claw fix --tier small");
    expect(claw.listBotComments(1).join()).toContain("used its budget of 2 model calls");
    expect(claw.model.listTurns("codex")).toHaveLength(2);
    expect((await claw.postComment(1, "/claw resume")).join()).toContain("out of credit");
    await claw.postComment(1, "/claw resume");
    expect(claw.getProposal(1).body).toContain(VERIFIED_HEADLINE);
  });

  it("applies the same filter and budget to other sandbox code that uses the token", async () => {
    const claw = await startWithCodex();
    const tokenScript = `read -r token < <(cat /proc/*/environ 2>/dev/null | tr '\\0' '\\n' | sed -n 's/^CLAW_RELAY_TOKEN=//p')
      url=$(sed -n "s/.*base_url = '\\(.*\\)'/\\1/p" ~/.claw/codex/config.toml)
      node -e 'for (const more of [{ store: true }, { model: "gpt-5.5" }, { tools: [{ type: "web_search" }] }]) {
        const input = [{ type: "message", role: "user", content: "On the side" }];
        const body = JSON.stringify({ model: "gpt-6-luna", input, ...more });
        const headers = { authorization: "Bearer " + process.argv[2] };
        console.log("status", (await fetch(process.argv[1] + "/responses", { method: "POST", headers, body })).status);
      }' --input-type=module "$url" "$token"`;
    claw.model.enqueueSteps("codex", callCodexShell(tokenScript), replyWithText("Aside."));
    await claw.postComment(1, "/claw fix --tier small");
    expect(getLastCodexRequest(claw).calls[0].output).toMatch(/status 200.+status 400.+status 400/s);
    expect(claw.model.listTurns("codex")[1]).toMatchObject({ task: "On the side", body: { store: false } });
    expect((await claw.services.runs.usage.getRunUsage((await getLastRun(claw)).id)).steps).toBe(
      claw.model.listTurns().length,
    );
  });

  it("installs packages, retries after an invalid answer and a failed verification, and asks a question", async () => {
    const claw = await startWithCodex();
    const finishStep = callFinish({ answer: { title: "Fix the sum" } });
    const questionStep = callFinish({ answer: { question: "Should it add?" } });
    const installStep = callFinish({ install: `${ADD_TEST}; echo installed it` });
    claw.model.enqueueSteps(
      "codex",
      installStep,
      replyWithText("All done!"),
      finishStep,
      questionStep,
      callCodexShell(FIX_SOURCE),
      finishStep,
    );
    expect((await claw.postComment(1, "/claw fix")).join()).toContain("Should it add?");
    await claw.postComment(1, "/claw steer yes");
    expect(getLastCodexRequest(claw).messages.slice(-4)).toEqual([
      expect.stringContaining("installed it"),
      expect.stringContaining("not accepted"),
      expect.stringContaining("tests/sum.sh"),
      expect.stringContaining("yes"),
    ]);
    expect(claw.getProposal(1).body).toContain(VERIFIED_HEADLINE);
  });

  it("relays images and compaction, and keeps the session's model", async () => {
    const claw = await startWithCodex({ env: { CLAW_CONTEXT_TOKENS: "25000" } });
    const png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
    const viewImage = callTool("exec", 'image((await tools.view_image({ path: "/tmp/a.png" })).image_url)');
    const steps = [
      callCodexShell(`${FIX}; base64 -d <<<${png} >/tmp/a.png`),
      viewImage,
      callCodexShell("seq 100000"),
      callCodexShell("echo small"),
    ];
    claw.model.setDefaultStep("codex", (turn) => (turn.schema ? steps.shift() : replyWithText("THE SUMMARY")));
    await claw.postComment(1, "/claw fix");
    expect(JSON.stringify(claw.model.listTurns("codex")[2].body)).toContain('"image_url":"data:image/');
    expect(getLastCodexRequest(claw).text).toContain("THE SUMMARY");
    expect(claw.getProposal(1).body).toContain(VERIFIED_HEADLINE);

    await claw.restart(async () => void Object.assign(claw.variables, { CLAW_MODEL: "gpt-5.5" }));
    await claw.postComment(1, `/claw steer\n${fenceShellScript("echo Adds. >> README.md")}`);
    expect(getLastCodexRequest(claw)).toMatchObject({
      model: "gpt-6-luna",
      text: expect.stringContaining("THE SUMMARY"),
    });
    expect(claw.getProposal(1).body).toContain("+Adds.");
  });

  it("addresses a review, with the lessons and without the pull request's own guide", async () => {
    const claw = await startWithCodex({ files: { "add.sh": "echo $(($1 + $2))\n" } });
    await claw.postComment(1, "/claw remember Notes are written in capitals");
    const files = { "notes.txt": "one\n", "AGENTS.md": "Planted\n" };
    const { number } = await claw.github.actAs("maintainer").openPullRequest(REPO, { title: "Add notes", files });
    const comments = [{ path: "notes.txt", line: 1, body: fenceShellScript("echo ONE > notes.txt") }];
    await claw.github.actAs("admin").submitReview(REPO, number, { comments });
    await claw.postComment(number, "/claw address review");
    expect(getLastCodexRequest(claw).text).toContain("Notes are written in capitals");
    expect(getLastCodexRequest(claw).text.replace(/<(untrusted-\w+).*?<\/\1>/gs, "")).not.toContain("Planted");
    expect(claw.getProposal(number).body).toContain("+ONE");
    await claw.approveProposal(number);
    expect(claw.repo.listReviewComments(number).at(-1).body).toContain("Changed in");
  });

  it("works on E2B, through Claw's public URL", async () => {
    const address = await startTcpProxy(() => ({ host: "127.0.0.1", port: Number(new URL(claw.url).port) }));
    const e2b = await startE2b({ internet: [address], toolchains: [CODEX_PREFIX] });
    onTestFinished(() => e2b.close());
    const { apiKey, apiUrl, sandboxUrl } = e2b.connection;
    const env = { E2B_API_KEY: apiKey, E2B_API_URL: apiUrl, E2B_SANDBOX_URL: sandboxUrl };
    const claw = await startWithCodex({ env: { ...env, CLAW_PUBLIC_URL: `http://${address}` } });
    await claw.postComment(1, `/claw fix\n${fenceShellScript(FIX)}`);
    expect(claw.getProposal(1).body).toContain(VERIFIED_HEADLINE);
    expect(getLastCodexRequest(claw).calls).toHaveLength(1);
    expect(JSON.stringify(e2b.requests)).not.toContain(claw.model.apiKey);
  });
});
