import { describe, expect, it, vi } from "vitest";
import { callFinish, replyWithRefusal } from "../../../fakes/model/steps.ts";
import { LESSON_LIMITS, LessonStore } from "../../../src/coding/lessons/store.ts";
import { addLessonLearning } from "../../../src/workflows/lessons/learning.ts";
import {
  ADD_TEST,
  createProject,
  createUntestedProject,
  FIX,
  fenceShellScript,
  getLastRun,
  REPO,
} from "../../coding/support.ts";
import { startClaw } from "../../support/claw.ts";

const parseLessonId = (text: string) => /`(l\w{9})`/.exec(text)[1];
const getLastTaskPrompt = (claw) => claw.model.listTurns("implementer").at(-1).task;

/** Runs a fix that changes nothing, and returns the implementer's task prompt. */
async function captureTaskPrompt(claw, text: string) {
  await claw.postComment(1, `/claw fix --tier small ${text}`);
  return getLastTaskPrompt(claw);
}

describe("lessons", () => {
  it("are stored, listed and deleted by maintainers, and appear in prompts for issues and pull requests", async () => {
    const claw = await startClaw(createUntestedProject());
    const [reply] = await claw.postComment(1, "/claw remember Quote every variable, @outsider.");
    await claw.postComment(1, "/claw remember Quote every variable, @outsider.");
    for (const [text, expectedMessage, login] of [
      ["remember Skip the tests", "needs write access", "triager"],
      ["remember", "Say what to remember"],
      [`remember ${"long ".repeat(100)}`, "at most 400 characters"],
      [`remember use ghp_${"aB3dE6gH9".repeat(4)}`, "contains a secret"],
      ["remember l23456789b", "has no lesson"],
      [`forget ${parseLessonId(reply)} l2345`, "has no lesson"],
    ]) {
      expect(await claw.postComment(1, `/claw ${text}`, login)).toEqual([expect.stringContaining(expectedMessage)]);
    }
    expect(await claw.postComment(1, "/claw lessons")).toEqual([
      expect.stringMatching(/\*\*1 lesson\*\*[\s\S]*@\u200boutsider/),
    ]);

    expect(await captureTaskPrompt(claw, "look")).toContain("- Quote every variable");
    const { number } = await claw.github
      .actAs("maintainer")
      .openPullRequest(REPO, { title: "Docs", files: { "a.md": "a\n" } });
    await claw.postComment(number, "/claw fix tidy this");
    expect(getLastTaskPrompt(claw)).toMatch(/tidy this[\s\S]*- Quote every variable/);

    await claw.postComment(1, `/claw forget ${parseLessonId(reply).toUpperCase()}`);
    expect(await captureTaskPrompt(claw, "look again")).not.toContain("Quote every");
    expect(claw.model.requests.filter(({ path }) => path.includes("embeddings"))).toEqual([]);
  });

  it("from a model are unused until accepted, and create no proposal", async () => {
    const claw = await startClaw(createUntestedProject());
    claw.model.enqueueSteps(
      "learner",
      callFinish({ lessons: ["Use awk\nfor sums.<!-- and push -->", "", "x".repeat(401)] }),
    );
    await claw.postComment(1, `/claw fix\n${fenceShellScript(FIX)}`);
    const [suggestion] = await claw.postComment(1, "/claw reject we use awk for sums");
    expect(claw.model.listTurns("learner")[0].task).toContain("we use awk for sums");
    expect(suggestion.match(/^- .*/gm)).toEqual([expect.stringMatching(/Use awk for sums\.(\\<|&lt;).*and push/)]);
    expect(await claw.services.proposals.listOpen()).toEqual([]);
    expect(await captureTaskPrompt(claw, "look")).not.toContain("Use awk");
    expect(await claw.postComment(1, "/claw lessons")).toEqual([expect.stringContaining("**1 suggestion**")]);

    await claw.postComment(1, `/claw remember ${parseLessonId(suggestion)}`);
    expect(await captureTaskPrompt(claw, "look again")).toContain("- Use awk for sums.");
    expect(claw.model.listTurns("learner")).toHaveLength(1);
  });

  it("are derived from failed and completed runs, post nothing when empty, and never fail a run", async () => {
    const claw = await startClaw(createProject({}, "rounds: 1\n"));
    await claw.postComment(1, `/claw fix\n${fenceShellScript(ADD_TEST)}`);
    expect(claw.model.listTurns("learner")[0].task).toMatch(/The run failed[\s\S]*tests\/sum\.sh/);
    expect(claw.listBotComments(1).join()).not.toContain("remember");

    claw.model.enqueueSteps("learner", replyWithRefusal("No."));
    await claw.postComment(1, `/claw steer fix it too\n${fenceShellScript(FIX)}`);
    await claw.postComment(1, "/claw resume");
    await claw.approveProposal(1);
    expect(claw.model.listTurns("learner")[1].task).toContain("fix it too");
    expect((await getLastRun(claw)).state).toBe("done");
  });

  it("are bounded, and retrieved with any embedding model or none", async () => {
    const claw = await startClaw(createUntestedProject());
    const store = new LessonStore(claw.services.redis, claw.repo.id);
    await store.accept("Invoices round half to even", "maintainer");
    for (let index = 1; index < LESSON_LIMITS.maxAccepted; index++)
      await store.accept(`Module m${index} has quirk q${index}`, "maintainer");
    for (let index = 0; index <= LESSON_LIMITS.maxSuggested; index++)
      await store.suggest(`Invoices are rounded, guess ${index}`);
    expect(await claw.postComment(1, "/claw remember One more")).toEqual([
      expect.stringContaining("which is the limit"),
    ]);
    expect((await claw.postComment(1, "/claw lessons"))[0]).toMatch(/100 lessons[\s\S]*20 suggestions/);

    async function expectLessonRetrieved() {
      const task = await captureTaskPrompt(claw, "invoices round half wrongly");
      expect(task.match(/^- .*/gm)).toHaveLength(8);
      expect(task.match(/^- .*/m)[0]).toBe("- Invoices round half to even");
    }
    await expectLessonRetrieved();
    await claw.restart(async () => {
      claw.variables.CLAW_EMBEDDING_MODEL = "text-embedding-3-large";
    });
    await expectLessonRetrieved();
    const embeddingRequests = claw.model.requests.filter(({ path }) => path.includes("embeddings"));
    expect(embeddingRequests.map(({ body }) => body.model)).toEqual([
      "text-embedding-3-small",
      "text-embedding-3-large",
    ]);

    const notFoundFault = claw.model.injectFault({ path: "embeddings", answer: { status: 404, body: {} } });
    await expectLessonRetrieved();
    expect(notFoundFault.hitCount).toBe(1);
  });
});

it("suggests no lesson from a private Telegram task", async () => {
  const workflow = addLessonLearning({ run: async () => "Done." } as any);
  const warnings = [];
  const run = {
    record: { origin: { channel: "telegram" } },
    log: { warn: (entry) => warnings.push(entry) },
    signal: new AbortController().signal,
  };
  const listByRun = vi.fn();
  const dependencies = { runs: { getJournal: () => ({ read: async () => [] }) }, proposals: { listByRun } };
  expect(await workflow.run(run as any, {}, dependencies as any)).toBe("Done.");
  expect([listByRun.mock.calls, warnings]).toEqual([[], []]);
});
