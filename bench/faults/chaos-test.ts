import { setTimeout as sleep } from "node:timers/promises";
import { NO_RATE_LIMIT_VARIABLES, startTestEnvironment } from "../../fakes/environment.ts";
import { PROJECT } from "../../fakes/sample-project.ts";
import { findViolations, listSandboxes } from "./audit.ts";
import { FaultInjector } from "./fault-injector.ts";
import { ProcessSupervisor } from "./process-supervisor.ts";
import { ALL_OUTCOMES, INTERRUPTED_CLOSE, Scenario } from "./scenarios.ts";
import { createSeededRandom } from "./seeded-random.ts";

/** One installation per owner, so that a rate limit on one does not block the others. */
const OWNERS = ["acme", "birch", "cedar", "delta"];
const LEASE_MS = 2000;
const FILES = {
  ...PROJECT,
  ".github/claw.yml": `${PROJECT[".github/claw.yml"]}budget:\n  day: { steps: 1000000, tokens: 1000000000 }\n`,
};

interface ChaosTestOptions {
  seed: string;
  /** New scenarios start until this many faults have been injected. */
  faultCount: number;
  /** The number of scenarios in progress at a time. */
  concurrency: number;
  killIntervalMs: number;
  /** The time allowed for any scenario to finish while faults are injected, and for all to finish afterwards. */
  timeoutMs: number;
  /** The entry point of another copy of Claw. */
  program?: string;
  onProgress?(line: string): void;
}

/** A run that has ended will never create the proposal that its scenario is waiting for. */
const isFinished = ({ waitingFor, listStatusComments }: Scenario) =>
  !waitingFor || (waitingFor.startsWith("proposal") && /· (done|failed) ·/.test(listStatusComments().join()));

/** Runs scenarios against real Claw processes while injecting faults, waits until Claw is idle, and audits the result. */
export async function runChaosTest(options: ChaosTestOptions) {
  const { seed, faultCount, concurrency, killIntervalMs, timeoutMs, program, onProgress } = options;
  const repoNames = OWNERS.map((owner) => `${owner}/widgets`);
  await using cleanup = new AsyncDisposableStack();
  const environment = await startTestEnvironment({
    telegram: true,
    repos: Object.fromEntries(repoNames.map((name) => [name, { files: FILES }])),
    env: {
      ...NO_RATE_LIMIT_VARIABLES,
      CLAW_ALLOWED_OWNERS: OWNERS.join(),
      CLAW_LEASE_SECONDS: String(LEASE_MS / 1000),
    },
  });
  cleanup.defer(() => environment.close());
  environment.github.hooks.concurrency = 4;
  const supervisor = await ProcessSupervisor.open(environment, program);
  cleanup.defer(() => supervisor.close());
  await Promise.all([supervisor.start("serve"), supervisor.start("worker")]);

  const injector = new FaultInjector(environment, supervisor, seed, killIntervalMs);
  const random = createSeededRandom(seed);
  const controller = new AbortController();
  const scenarios: Scenario[] = [];
  const scenarioRuns: Promise<void>[] = [];
  const needsMoreScenarios = () => injector.faultCount < faultCount || scenarios.length < concurrency;
  for (let lastStartedAt = Date.now(); needsMoreScenarios(); await sleep(20)) {
    if (Date.now() - lastStartedAt > timeoutMs) break;
    if (scenarios.filter(({ waitingFor }) => waitingFor).length >= concurrency) continue;
    const index = scenarios.length;
    if (index % 25 === 0) onProgress?.(`${index} runs started, ${injector.faultCount} faults injected`);
    const outcome = ALL_OUTCOMES[index % ALL_OUTCOMES.length];
    const workflow = index % 3 === 0 && outcome !== INTERRUPTED_CLOSE ? "fix" : "triage";
    const scenario = new Scenario(environment, random.pickElement(repoNames), workflow, outcome, controller.signal);
    scenarios.push(scenario);
    scenarioRuns.push(scenario.run());
    lastStartedAt = Date.now();
  }
  await injector.stop();

  const deadline = Date.now() + timeoutMs;
  const isIdle = () => scenarios.every(isFinished) && listSandboxes(environment.dataDir).length === 0;
  while (!isIdle() && Date.now() < deadline) await sleep(100);
  controller.abort();
  await Promise.all(scenarioRuns);
  // The job of a killed process may still be reassigned and repeat its write.
  if (injector.faultCount > 0) await sleep(2 * LEASE_MS);
  return {
    violations: findViolations(environment, scenarios, supervisor.crashes),
    injectedCount: injector.faultCount,
    countsByFault: injector.countsByFault,
    scenarioCount: scenarios.length,
    logs: supervisor.logs,
  };
}
