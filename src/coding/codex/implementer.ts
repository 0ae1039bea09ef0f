import { z } from "zod";
import { AgentStalledError } from "../../agent/errors.ts";
import { type AgentHost, reportActivity } from "../../agent/host.ts";
import type { ModelClient } from "../../agent/model-client.ts";
import { wrapUntrustedText } from "../../agent/prompts.ts";
import { defineStrictFunction, parseArguments, ToolError } from "../../agent/tool.ts";
import { formatSteerMessage } from "../../agent/transcript.ts";
import type { AgentWorkspace } from "../agent-workspace.ts";
import type { Implementer } from "../implementer.ts";
import type { Tier } from "../tiers.ts";
import { type CodexConfig, requireSupportedCodex } from "./cli.ts";
import * as messages from "./messages.ts";
import { CodexProcess } from "./process.ts";
import type { ModelChoice } from "./request-filter.ts";
import { CodexSession } from "./session.ts";

const MAX_ATTEMPTS = 3;

const RESUME_PROMPT =
  "You were interrupted, and any process that you had started has ended. Your edits are in place. Continue the task from where you stopped, or give your answer again if you had finished.";
const INSTALLED_PROMPT = "The harness ran your install command. Read its output, and continue the task.";
const INVALID_ANSWER_PROMPT =
  "Your answer was not accepted. Fix this, then end your turn with the whole answer in the required JSON form:";

/** `model` applies only if the operator has not configured one. */
const DEFAULT_MODEL_BY_TIER: Record<Tier, ModelChoice> = {
  small: { model: "gpt-6-luna", effort: "medium" },
  medium: { model: "gpt-6.2-sol", effort: "medium" },
  large: { model: "gpt-6.3-astra", effort: "high" },
};

/** Codex's commands cannot reach the package registries, so it ends its turn with `install` to add a dependency. */
const createReplySchema = <Output>(output: z.ZodType<Output>) =>
  z.object({
    install: z.string().nullable().describe("A package manager command to run with the registries open, or null."),
    answer: output.nullable().describe("Your final answer. Null only if you set `install`."),
  });

/** Creates an implementer that runs the Codex CLI in the agent workspace's sandbox. */
export function createCodexImplementer(tier: Tier): Implementer {
  return async ({ key, message, output, agentWorkspace }) => {
    const host = agentWorkspace.createHost();
    const replySchema = createReplySchema(output);
    const session = await CodexSession.load(agentWorkspace, host.transcript);
    const config = buildCodexConfig(agentWorkspace.context.services.models, { tier, session, replySchema });
    const version = await requireSupportedCodex((await agentWorkspace.open()).sandbox, host.signal);
    await host.logActivity(`Starting Codex ${version} with ${config.model}, at ${config.effort} effort`);

    // The response to Codex's last reply: the output of `install`, or a validation error.
    let feedback = "";
    let remainingAttempts = MAX_ATTEMPTS;
    for (;;) {
      const steering = await host.readSteering();
      await host.meter.check();
      const isMessageDelivered = session.cursor?.key === key;
      const input = buildInputMessage(
        isMessageDelivered ? feedback : message,
        steering.slice(session.cursor?.steerCount),
      );
      const cursor = { key, steerCount: steering.length, model: config.model };
      const json = await new CodexProcess({ agentWorkspace, host, session, config, cursor }).run(input);
      feedback = "";
      if (json === undefined) continue;
      try {
        const { install, answer } = parseArguments(replySchema, json);
        if (install?.trim()) feedback = await runInstall(agentWorkspace, host, install);
        else if (!answer) throw new ToolError("`answer` is missing.");
        else if ((await host.readSteering()).length === cursor.steerCount)
          return await requireChangeWithinLimits(agentWorkspace, answer);
      } catch (error) {
        if (!(error instanceof ToolError)) throw error;
        if (--remainingAttempts === 0) {
          const limitError = await agentWorkspace.trySaveCheckpoint();
          throw limitError ?? new AgentStalledError(messages.formatNoValidAnswer(MAX_ATTEMPTS));
        }
        feedback = `${INVALID_ANSWER_PROMPT}\n\n${error.message}`;
      }
    }
  };
}

function buildCodexConfig(
  models: ModelClient,
  { tier, session, replySchema }: { tier: Tier; session: CodexSession; replySchema: z.ZodType },
): CodexConfig {
  // Keep the session's model: to switch, Codex may need to call the previous model, which the relay rejects.
  const model = session.cursor?.model ?? models.resolveModel(`codex-${tier}`, DEFAULT_MODEL_BY_TIER[tier].model);
  return {
    model,
    effort: DEFAULT_MODEL_BY_TIER[tier].effort,
    contextTokens: models.getModelContextTokens(model),
    answerSchema: defineStrictFunction("answer", "", replySchema).parameters,
  };
}

/** Codex requires a non-empty message on every start. */
function buildInputMessage(text: string, steering: string[]): string {
  return [text, ...steering.map(formatSteerMessage)].filter(Boolean).join("\n\n") || RESUME_PROMPT;
}

async function requireChangeWithinLimits<Output>(agentWorkspace: AgentWorkspace, answer: Output): Promise<Output> {
  const limitError = await agentWorkspace.trySaveCheckpoint();
  if (limitError) throw new ToolError(limitError.message);
  return answer;
}

async function runInstall(agentWorkspace: AgentWorkspace, host: AgentHost, command: string): Promise<string> {
  const tool = agentWorkspace.createTools().find(({ definition }) => definition.name === "install");
  if (!tool) throw new Error("agentWorkspace.createTools() returned no `install` tool.");
  const { label, run } = tool.prepareCall(JSON.stringify({ command }));
  await reportActivity(host, label);
  const output = await run({ signal: host.signal, callId: "install" });
  return `${INSTALLED_PROMPT}\n\n${wrapUntrustedText("install", output)}`;
}
