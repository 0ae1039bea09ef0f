import { AgentStalledError } from "../../agent/errors.ts";
import { type AgentHost, reportActivity } from "../../agent/host.ts";
import { redactSecrets } from "../../lib/secrets.ts";
import { MINUTE_MS } from "../../lib/time.ts";
import { truncateMiddle } from "../../markdown/truncate.ts";
import type { AgentWorkspace } from "../agent-workspace.ts";
import { buildProjectRunOptions } from "../checkout.ts";
import { isOperatorAttached } from "../supervision/attach-sessions.ts";
import { buildCodexCommand, CODEX_HOME, type CodexConfig, setUpCodex, TOKEN_VARIABLE } from "./cli.ts";
import { type CodexEvent, parseCodexEvent } from "./events.ts";
import * as messages from "./messages.ts";
import { openRelay, type Relay } from "./relay.ts";
import { createErrorReply, type RelayCall, type RelayReply } from "./relay-endpoint.ts";
import { applyRequestOverrides, parseRelayRequest } from "./request-filter.ts";
import type { CodexSession, InputCursor } from "./session.ts";

const IDLE_TIMEOUT_MINUTES = 35;
const MAX_ACTIVITY_COUNT = 5_000;
const MAX_CAUSE_LENGTH = 1_500;

/** Codex was stopped between steps, after a checkpoint, to deliver steering or to let an operator attach. */
class InterruptedError extends Error {}

interface CodexProcessOptions {
  agentWorkspace: AgentWorkspace;
  host: AgentHost;
  session: CodexSession;
  config: CodexConfig;
  /** The input cursor after Codex has read this process's message. */
  cursor: InputCursor;
}

/**
 * One execution of the Codex CLI. Its model calls are relayed through this class, and each occurs between two steps:
 * the point at which to save a checkpoint, check the budget, and stop the process without losing work.
 */
export class CodexProcess {
  readonly #options: CodexProcessOptions;
  readonly #abortController = new AbortController();
  #idleTimer: NodeJS.Timeout | undefined;
  #hasCalledModel = false;

  constructor(options: CodexProcessOptions) {
    this.#options = options;
  }

  /** Returns Codex's answer to `message`, or undefined if it was interrupted. */
  async run(message: string): Promise<string | undefined> {
    const { agentWorkspace, session, cursor } = this.#options;
    const relay = await openRelay({ ...agentWorkspace.context.services, log: agentWorkspace.context.run.log }, (call) =>
      this.#relayModelCall(call),
    );
    const abortOnTimeout = () =>
      this.#abortController.abort(new AgentStalledError(messages.formatIdleTimeout(IDLE_TIMEOUT_MINUTES)));
    this.#idleTimer = setTimeout(abortOnTimeout, IDLE_TIMEOUT_MINUTES * MINUTE_MS);
    try {
      const answer = await this.#runCli(message, relay).finally(relay.close);
      await session.save(cursor);
      return answer;
    } catch (error) {
      if (error instanceof InterruptedError) return undefined;
      throw error;
    } finally {
      clearTimeout(this.#idleTimer);
    }
  }

  async #runCli(message: string, { url, token }: Relay): Promise<string> {
    const { agentWorkspace, host, session, config } = this.#options;
    const { sandbox } = await agentWorkspace.open();
    await setUpCodex(sandbox, config);
    const defaults = buildProjectRunOptions(agentWorkspace.context);
    const result: CodexEvent = {};
    let activityQueue = Promise.resolve();
    let activityCount = 0;
    const { exitCode, stderr } = await sandbox
      .run(buildCodexCommand(await session.restore()), {
        ...defaults,
        env: { ...defaults.env, CODEX_HOME, [TOKEN_VARIABLE]: token },
        stdin: message,
        service: url,
        timeoutMs: Number.POSITIVE_INFINITY,
        signal: AbortSignal.any([host.signal, this.#abortController.signal]),
        onLine: (line) => {
          const { activity, ...event } = parseCodexEvent(redactSecrets(line, [token]));
          Object.assign(result, event);
          if (!activity || ++activityCount > MAX_ACTIVITY_COUNT) return;
          activityQueue = activityQueue
            .then(() => reportActivity(host, activity))
            .catch((error: unknown) => this.#abortController.abort(error));
        },
      })
      .finally(() => activityQueue);
    if (exitCode === 0 && !result.errorMessage) return result.agentMessage ?? "";
    const cause = truncateMiddle(redactSecrets(result.errorMessage ?? stderr, [token]), MAX_CAUSE_LENGTH);
    throw new AgentStalledError(messages.formatExitWithoutAnswer(exitCode, cause));
  }

  async #relayModelCall({ body, headers }: RelayCall): Promise<RelayReply> {
    const { agentWorkspace, host, config } = this.#options;
    const request = parseRelayRequest(body, config);
    if (typeof request === "string") return createErrorReply(400, request);
    try {
      this.#abortController.signal.throwIfAborted();
      this.#idleTimer?.refresh();
      if (this.#hasCalledModel) await this.#checkpointAndCheckInterrupts();
      this.#hasCalledModel = true;
      const upstreamRequest = applyRequestOverrides(request, config, await host.meter.check());
      const { events, usage } = await agentWorkspace.context.services.models.relayRequest(
        upstreamRequest,
        headers,
        host.signal,
      );
      await host.meter.record(usage);
      this.#idleTimer?.refresh();
      const lines = events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
      return { status: 200, body: lines.join("") };
    } catch (error) {
      // Only the run receives `error`, because the model server's message can contain the API key.
      this.#abortController.abort(error);
      return createErrorReply(400, "Claw has ended this turn.");
    }
  }

  async #checkpointAndCheckInterrupts(): Promise<void> {
    const { agentWorkspace, session, cursor } = this.#options;
    const { run, services } = agentWorkspace.context;
    await session.save(cursor);
    if (
      (await run.listSteeringMessages()).length > cursor.steerCount ||
      (await isOperatorAttached(services.redis, run.id))
    ) {
      throw new InterruptedError();
    }
  }
}
