import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Fault } from "../../fakes/http.ts";
import { LocalSandboxProvider } from "../../src/sandbox/local/provider.ts";
import { SandboxTerminatedError } from "../../src/sandbox/sandbox.ts";
import type { ProcessSupervisor } from "./process-supervisor.ts";
import { createSeededRandom, type SeededRandom } from "./seeded-random.ts";

const RETRY_AFTER_HEADERS = { "retry-after": "1" };
const RATE_LIMITS = {
  github: { status: 403, headers: RETRY_AFTER_HEADERS, body: { message: "You have exceeded a secondary rate limit." } },
  model: {
    status: 429,
    headers: RETRY_AFTER_HEADERS,
    body: { error: { type: "tokens", code: "rate_limit_exceeded" } },
  },
  telegram: {
    status: 429,
    body: { ok: false, error_code: 429, description: "Too Many Requests", parameters: { retry_after: 1 } },
  },
};

const createRequestFaults = (rateLimit: Fault["answer"]): Record<string, Fault> => ({
  fails: { answer: { status: 503 } },
  "limits the rate": { answer: rateLimit },
  "times out": { delayMs: 700, drop: "before" },
  "acts, then fails": { failAfter: true },
  "acts, then times out": { after: () => sleep(700), drop: "after" },
});

/** The fraction of each service's requests that get a fault. */
const FAULT_PROBABILITIES = { github: 0.08, model: 0.15, telegram: 0.1 };
const WEBHOOK_FAULT_PROBABILITY = 0.12;

/** Whether the request is one of the writes that close an item or open a pull request. */
const isGatedWriteRequest = ({ method, path, body }) =>
  method !== "GET" && (/\/(git\/\w+|pulls|issues\/\d+)$/.test(path) || /<sub>Approved by/.test(body?.body));

/** Injects faults until `stop` is called, and counts those that affected a request, delivery or process. */
export class FaultInjector {
  readonly countsByFault: Record<string, number> = {};
  readonly #environment;
  readonly #supervisor: ProcessSupervisor;
  readonly #seed: string;
  readonly #stopController = new AbortController();
  readonly #loops: Promise<void>[];

  /** `killIntervalMs` is the mean interval between two process kills. */
  constructor(environment, supervisor: ProcessSupervisor, seed: string, killIntervalMs: number) {
    this.#environment = environment;
    this.#supervisor = supervisor;
    this.#seed = seed;
    this.#injectRequestFaults();
    this.#injectWebhookFaults();
    this.#loops = [
      // Waits for the restart, because on a slow machine a fixed interval would leave no process time to work.
      this.#repeatUntilStopped("processes", killIntervalMs, (random) =>
        this.#killProcess(random).then(() => supervisor.waitForRestarts()),
      ),
      this.#repeatUntilStopped("sandboxes", killIntervalMs / 3, (random) => this.#killSandbox(random)),
      this.#repeatUntilStopped("clock", killIntervalMs * 4, async () => {
        this.#recordFault("clock set back", await supervisor.simulateClockSetBack());
      }),
      this.#repeatUntilStopped("order", killIntervalMs / 2, () => this.#reorderWebhooks()),
    ];
  }

  get faultCount() {
    return Object.values(this.countsByFault).reduce((sum, count) => sum + count, 0);
  }

  async stop() {
    this.#stopController.abort();
    await Promise.all(this.#loops);
  }

  /** Returns whether the fault should be injected, and counts it if so. */
  #recordFault(name: string, isTriggered = true) {
    if (!isTriggered || this.#stopController.signal.aborted) return false;
    this.countsByFault[name] = (this.countsByFault[name] ?? 0) + 1;
    return true;
  }

  #injectRequestFaults() {
    for (const [service, probability] of Object.entries(FAULT_PROBABILITIES)) {
      const random = createSeededRandom(`${this.#seed}/${service}`);
      const faults = Object.entries(createRequestFaults(RATE_LIMITS[service]));
      for (const [name, fault] of faults) {
        const when = () => this.#recordFault(`${service} ${name}`, random.drawBoolean(probability / faults.length));
        this.#environment[service].injectFault({ ...fault, times: Infinity, when });
      }
    }
  }

  #injectWebhookFaults() {
    const { hooks } = this.#environment.github;
    const random = createSeededRandom(`${this.#seed}/webhooks`);
    // Events for Claw's own writes would inflate the fault count without testing much.
    const isSelected = ({ payload }) =>
      payload.sender?.type === "User" && random.drawBoolean(WEBHOOK_FAULT_PROBABILITY);
    hooks.dropDeliveries((delivery) => this.#recordFault("webhook dropped", isSelected(delivery)), Infinity);
    hooks.duplicateDeliveries((delivery) => this.#recordFault("webhook duplicated", isSelected(delivery)), Infinity);
  }

  async #reorderWebhooks() {
    const { hooks } = this.#environment.github;
    hooks.holdDeliveries();
    await sleep(500);
    await hooks.releaseDeliveries((held) => {
      this.#recordFault("webhooks reordered", held.length > 1);
      return held.reverse();
    });
  }

  async #killProcess(random: SeededRandom) {
    const supervisor = this.#supervisor;
    const kills = {
      "server killed": () => supervisor.kill("serve"),
      "worker killed": () => supervisor.kill("worker"),
      "Redis killed": () => supervisor.killRedis(),
      "Redis loses power": () => supervisor.simulatePowerCut(),
      "Redis cannot append": () => supervisor.simulateFullDisk(),
    };
    // The fake GitHub cannot identify the writing process, so both are killed.
    const killsDuringWrite = {
      "server and worker killed within a write": () =>
        [supervisor.kill("serve"), supervisor.kill("worker")].includes(true),
      "Redis killed within a write": () => supervisor.killRedis(),
    };
    const name = random.pickElement(Object.keys({ ...kills, ...killsDuringWrite }));
    if (name in kills) return void this.#recordFault(name, await kills[name]());

    const killAndRecord = async () => this.#recordFault(name, await killsDuringWrite[name]());
    const when = (request) => isGatedWriteRequest(request) && random.drawBoolean(0.5);
    const fault = this.#environment.github.injectFault({
      when,
      ...(random.drawBoolean(0.3) ? { before: killAndRecord } : { after: killAndRecord }),
    });
    await Promise.race([fault.reached, this.#sleepUnlessStopped(5000)]);
    fault.remove();
  }

  async #killSandbox(random: SeededRandom) {
    const provider = new LocalSandboxProvider({ directory: join(this.#environment.dataDir, "sandboxes") });
    // Kills only a new sandbox, so that the audit still finds the leaked ones.
    const existingIds = new Set((await provider.list()).map(({ id }) => id));
    await this.#sleepUnlessStopped(500);
    const sandbox = random.pickElement((await provider.list()).filter(({ id }) => !existingIds.has(id)));
    await this.#sleepUnlessStopped(500 * random.drawFloat());
    try {
      if (sandbox) await (await provider.connect(sandbox.id)).destroy();
      this.#recordFault("sandbox killed", !!sandbox);
    } catch (error) {
      if (!(error instanceof SandboxTerminatedError)) throw error;
    }
  }

  async #repeatUntilStopped(
    name: string,
    meanIntervalMs: number,
    injectFault: (random: SeededRandom) => Promise<void>,
  ) {
    const random = createSeededRandom(`${this.#seed}/${name}`);
    while (await this.#sleepUnlessStopped(meanIntervalMs * (0.5 + random.drawFloat()))) await injectFault(random);
  }

  /** Resolves to false once `stop` has been called. */
  #sleepUnlessStopped = (ms: number) => sleep(ms, true, { signal: this.#stopController.signal }).catch(() => false);
}
