import type { Handler } from "hono";
import type { Redis } from "ioredis";
import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import type { ProposalStore } from "../../approvals/proposal-store.ts";
import type { RunStore } from "../../engine/run-store.ts";
import type { GitHub } from "../../github/github.ts";
import { RetryLaterError } from "../../lib/retry-later.ts";
import { isSameSecret } from "../../lib/secrets.ts";
import { countDeadLetters } from "../../queue/dead-letters.ts";
import type { JobQueue, Task } from "../../queue/job-queue.ts";
import { isPaused } from "../../storage/pause.ts";
import type { OutcomeCounter } from "./outcome-counter.ts";

export interface MetricsDependencies {
  redis: Redis;
  jobs: JobQueue;
  github: GitHub;
  runs: RunStore;
  proposals: ProposalStore;
  outcomes: OutcomeCounter;
}

type Sample = [labels: Record<string, string>, value: number];

/** A metric whose values are read on each scrape. */
interface CollectedMetric {
  MetricClass?: typeof Gauge | typeof Counter;
  name: string;
  help: string;
  labelNames: string[];
  readSamples(): Promise<Sample[]>;
}

/** Prometheus metrics. The job histogram is per process. The others come from Redis, and are equal in every process. */
export class Metrics {
  readonly #registry = new Registry();
  readonly #token: string;
  readonly #jobDurations = new Histogram({
    name: "claw_job_seconds",
    help: "Jobs that this process has run, by task and result.",
    labelNames: ["task", "result"],
    buckets: [0.05, 0.25, 1, 5, 30, 120, 600, 1800],
    registers: [this.#registry],
  });

  constructor(dependencies: MetricsDependencies, token: string) {
    this.#token = token;
    collectDefaultMetrics({ register: this.#registry });
    for (const metric of listCollectedMetrics(dependencies)) this.#registerMetric(metric);
  }

  readonly handleScrape: Handler = async (c) => {
    if (!isSameSecret(c.req.header("authorization") ?? "", `Bearer ${this.#token}`)) {
      return c.text("Send CLAW_METRICS_TOKEN as a bearer token.\n", 401, { "www-authenticate": "Bearer" });
    }
    return c.body(await this.#registry.metrics(), 200, { "content-type": this.#registry.contentType });
  };

  instrumentTask<Dependencies>(task: Task<Dependencies>): Task<Dependencies> {
    return {
      ...task,
      run: async (...args) => {
        const stopTimer = this.#jobDurations.startTimer({ task: task.name });
        try {
          await task.run(...args);
          stopTimer({ result: "done" });
        } catch (error) {
          stopTimer({ result: error instanceof RetryLaterError ? "put_off" : "failed" });
          throw error;
        }
      },
    };
  }

  #registerMetric({ MetricClass = Gauge, readSamples, ...description }: CollectedMetric): void {
    const collect = async () => {
      const samples = await readSamples();
      metric.reset();
      for (const [labels, value] of samples) metric.inc(labels, value);
    };
    const metric: Gauge | Counter = new MetricClass({ ...description, collect, registers: [this.#registry] });
  }
}

function listCollectedMetrics({
  redis,
  jobs,
  runs,
  proposals,
  github,
  outcomes,
}: MetricsDependencies): CollectedMetric[] {
  const defineUsageMetric = (name: string, unit: "steps" | "tokens" | "dollars"): CollectedMetric => ({
    name,
    help: "Model usage since midnight UTC.",
    labelNames: ["repo"],
    async readSamples() {
      const repos = await github.listRepos();
      return Promise.all(
        repos.map(async ({ id, fullName }) => [{ repo: fullName }, (await runs.usage.getDailyUsage(id))[unit]]),
      );
    },
  });
  return [
    {
      name: "claw_paused",
      help: "1 while the operator has paused Claw.",
      labelNames: [],
      readSamples: async () => [[{}, Number(await isPaused(redis))]],
    },
    {
      name: "claw_queue_jobs",
      help: "Jobs in each queue.",
      labelNames: ["queue", "state"],
      readSamples: async () =>
        (await jobs.getQueueDepths()).flatMap(({ queue, ...counts }) =>
          Object.entries(counts).map(([state, count]): Sample => [{ queue, state }, count]),
        ),
    },
    {
      name: "claw_dead_letters",
      help: "Unreadable queue messages in the dead-letter list.",
      labelNames: [],
      readSamples: async () => [[{}, await countDeadLetters(redis)]],
    },
    {
      name: "claw_runs",
      help: "Runs that have not ended.",
      labelNames: ["state"],
      readSamples: async () => countByField(await runs.listUnfinalized(), "state", ["queued", "running", "waiting"]),
    },
    {
      name: "claw_proposals",
      help: "Proposals that have not ended.",
      labelNames: ["status"],
      readSamples: async () => countByField(await proposals.listOpen(), "status", ["pending", "approved"]),
    },
    {
      MetricClass: Counter,
      name: "claw_outcomes_total",
      help: "Proposal outcomes.",
      labelNames: ["outcome"],
      readSamples: async () =>
        Object.entries(await outcomes.getTotalCounts()).map(([outcome, count]) => [{ outcome }, count]),
    },
    defineUsageMetric("claw_model_calls_today", "steps"),
    defineUsageMetric("claw_tokens_today", "tokens"),
    defineUsageMetric("claw_dollars_today", "dollars"),
  ];
}

const countByField = <Field extends string>(
  records: Record<Field, string>[],
  field: Field,
  values: string[],
): Sample[] => values.map((value) => [{ [field]: value }, records.filter((record) => record[field] === value).length]);
