// Claw against llama.cpp and a model that is too small for its tasks. The tests check that every reply ends in a
// correction or a clear stop, and not that the model's answers are right.
import { mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { CLAW_ENTRY_POINT } from "../../fakes/claw-process.ts";
import { findFreePort } from "../../fakes/port.ts";
import { createUntestedProject, ISSUE } from "../../fakes/sample-project.ts";
import { CHAT_TEMPLATE_PATH, LLAMA_SERVER_PATH, MODEL_PATH } from "../../scripts/local-model/install.ts";
import { Conversation } from "../../src/agent/conversation.ts";
import { AgentStalledError, ContextOverflowError, ModelAccessError } from "../../src/agent/errors.ts";
import { defineTool } from "../../src/agent/tool.ts";
import { createModels } from "../../src/app/services.ts";
import { readModelEnv } from "../../src/config/env.ts";
import { REPO, startClaw } from "../support/claw.ts";
import { createMemoryHost } from "./memory-host.ts";

const port = await findFreePort();
const VARIABLES = {
  OPENAI_API_KEY: "local-test-key",
  OPENAI_BASE_URL: `http://127.0.0.1:${port}/v1`,
  CLAW_MODEL_API: "chat",
  CLAW_MODEL: "smollm2",
  CLAW_CONTEXT_TOKENS: "8192",
  CLAW_MAX_OUTPUT_TOKENS: "96",
};
const POLL_OPTIONS = { timeout: 1_500_000, interval: 500 };
const serverLifetime = new AbortController();

beforeAll(async () => {
  const options = {
    model: MODEL_PATH,
    "chat-template-file": CHAT_TEMPLATE_PATH,
    "api-key": VARIABLES.OPENAI_API_KEY,
    "ctx-size": VARIABLES.CLAW_CONTEXT_TOKENS,
    port,
    parallel: 1,
    temp: 0,
    threads: process.env.TEST_MODEL_THREADS ?? 1,
  };
  const args = Object.entries(options).flatMap(([name, value]) => [`--${name}`, String(value)]);
  const processOptions = { cancelSignal: serverLifetime.signal, reject: false, stdio: "ignore" } as const;
  void execa("nice", ["-n", "19", LLAMA_SERVER_PATH, ...args], processOptions);
  await vi.waitFor(async () => expect((await fetch(`http://127.0.0.1:${port}/health`)).status).toBe(200), 80_000);
});
afterAll(() => serverLifetime.abort());

describe.each(["chat", "responses"])("a conversation over the %s API", (api) => {
  const readCodeTool = defineTool({
    name: "read_code",
    description: "Returns the code.",
    parameters: z.object({}),
    readOnly: true,
    formatLabel: () => "Reading the code",
    run: async () => "plum",
  });
  const role = { name: "doctor", output: z.object({ code: z.string() }), tools: [readCodeTool] };

  /** Resolves to the answer, or to the error that ended the conversation. */
  function runConversation(message, host = createMemoryHost(), variables = {}) {
    const models = createModels(
      readModelEnv({ ...VARIABLES, CLAW_MODEL_API: api, CLAW_MAX_OUTPUT_TOKENS: "32", ...variables }),
    );
    return new Conversation(models, host, role).ask("task", message).catch((error) => error);
  }

  it("recognizes a refused key and a context overflow", async () => {
    expect(await runConversation("Go.", undefined, { OPENAI_API_KEY: "wrong" })).toBeInstanceOf(ModelAccessError);
    expect(await runConversation("word ".repeat(9000))).toBeInstanceOf(ContextOverflowError);
  });

  it("continues after a rejected image, an invalid call and a compaction", async ({ annotate }) => {
    const host = createMemoryHost();
    const invalidCall = { type: "function_call", call_id: "call_1", name: "read_code", arguments: '{"oops' };
    await host.transcript.append(
      { type: "ask", key: "task", text: "Get the code.", images: ["data:image/png;base64,AAAA"] },
      { type: "reply", items: [invalidCall], tokens: 300 },
      { type: "result", callId: "call_1", text: "word ".repeat(9000) },
    );
    const outcome = await runConversation("Get the code.", host);
    await annotate(`${outcome.message ?? JSON.stringify(outcome)}\n${host.activities.join("\n")}`);
    expect(outcome instanceof AgentStalledError || "code" in outcome, String(outcome)).toBe(true);
    expect(host.entries.map(({ type }) => type)).toEqual(expect.arrayContaining(["summary", "omit"]));
    expect(host.entries.at(-1).type).not.toMatch(/summary|omit/);
  });
});

const DUPLICATE = {
  number: 2,
  title: "add.sh subtracts its arguments",
  body: "1 + 2 gives -1, not 3.",
  author: "outsider",
};
const SETTINGS = "\nsuggest: {labels: true}\nbudget: {run: {steps: 6}}\n";

it.for([
  ["screening", (claw) => claw.github.actAs("maintainer").createComment(REPO, 2, "/claw similar")],
  [
    "labelling",
    (claw) => claw.github.actAs("outsider").openIssue(REPO, { title: "Crash on start", body: "It exits." }),
  ],
  ["triage", (claw) => claw.github.actAs("maintainer").createComment(REPO, 2, "/claw triage #1 #2")],
  ["a fix", (claw) => claw.github.actAs("maintainer").createComment(REPO, 1, "/claw fix")],
] as const)("ends %s with a result or a clear stop, and no write", async ([, startJob], { annotate }) => {
  const issues = [{ ...ISSUE, labels: ["bug"] }, DUPLICATE];
  const claw = await startClaw({ ...createUntestedProject({}, SETTINGS), issues, env: VARIABLES });
  await startJob(claw);
  const listRuns = () => claw.services.runs.list();
  const hasRunEnded = async () => (await listRuns()).some(({ state }) => state !== "queued" && state !== "running");
  await expect.poll(hasRunEnded, POLL_OPTIONS).toBe(true);
  await claw.waitUntilIdle();

  const [run] = await listRuns();
  const { steps, tokens } = await claw.services.runs.usage.getRunUsage(run.id);
  await annotate(`${run.state} after ${steps} model calls and ${tokens} tokens: ${run.summary}`);
  expect(steps).toBeGreaterThan(0);
  expect(run.summary).not.toMatch(/rejected a request|too large|unavailable/);
  expect(claw.logs.filter(({ err }) => err)).toEqual([]);
  expect(claw.listGatedWrites()).toEqual([]);
});

it("completes `claw backtest --model`", async ({ annotate }) => {
  using directory = mkdtempDisposableSync(join(tmpdir(), "claw-"));
  const items = [
    { ...ISSUE, kind: "issue", state: "open", createdAt: "2026-01-01T00:00:00Z" },
    { ...DUPLICATE, kind: "issue", state: "closed", createdAt: "2026-01-02T00:00:00Z", duplicateOf: ISSUE.number },
  ];
  writeFileSync(join(directory.path, "backlog.jsonl"), items.map((item) => JSON.stringify(item)).join("\n"));
  const args = [CLAW_ENTRY_POINT, "backtest", "backlog.jsonl", "--model", "--sample", "1", "--json"];
  const { stdout } = await execa(process.execPath, args, { cwd: directory.path, env: VARIABLES });
  await annotate(stdout);
  const { searchRecall, usage } = JSON.parse(stdout);
  expect(searchRecall).toBe(1);
  expect(usage.steps).toBeGreaterThan(0);
});
