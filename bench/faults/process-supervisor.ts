import { appendFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execa } from "execa";
import { Hono } from "hono";
import { Redis } from "ioredis";
import { spawnClaw } from "../../fakes/claw-process.ts";
import { type FakeServer, startServer } from "../../fakes/http.ts";
import { WEBHOOK_PATH } from "../../src/app/probot.ts";
import { DAY_MS } from "../../src/lib/time.ts";
import { findActiveSegment } from "../../src/storage/append-only-file.ts";

type Mode = "serve" | "worker";
type ClawProcess = Awaited<ReturnType<typeof spawnClaw>>;

/** Runs, kills and restarts a `claw serve` and a `claw worker` process that share one data directory. */
export class ProcessSupervisor {
  readonly logs: string[] = [];
  /** The logs of processes that exited with an error, or failed to start, without being killed. */
  readonly crashes: string[] = [];
  readonly #environment;
  readonly #program: string | undefined;
  /** Responds with status 502 while the server is down, as a reverse proxy does. */
  readonly #proxy: FakeServer;
  readonly #processes = new Map<Mode, ClawProcess>();
  readonly #restarts = new Set<Promise<unknown>>();

  static async open(environment, program?: string) {
    const badGateway = new Hono().all("*", (c) => c.body(null, 502));
    return new ProcessSupervisor(environment, await startServer(badGateway, { record: false }), program);
  }

  private constructor(environment, proxy: FakeServer, program?: string) {
    this.#environment = environment;
    this.#proxy = proxy;
    this.#program = program;
  }

  async start(mode: Mode): Promise<ClawProcess> {
    const clawProcess = await spawnClaw(
      mode,
      this.#environment.variables,
      (line) => this.logs.push(line),
      this.#program,
    );
    this.#processes.set(mode, clawProcess);
    if (mode === "serve") this.#environment.github.hooks.url = `${clawProcess.url}${WEBHOOK_PATH}`;
    clawProcess.child.on("exit", (code) => {
      if (this.#processes.get(mode) !== clawProcess) return;
      this.#untrackProcess(mode);
      if (code === 0) return;
      this.crashes.push(`claw ${mode} crashed:\n${this.logs.slice(-20).join("\n")}`);
      this.#restartProcess(mode);
    });
    return clawProcess;
  }

  /** Resolves when every killed process has been restarted. */
  async waitForRestarts() {
    while (this.#restarts.size > 0) await Promise.all(this.#restarts);
  }

  /** Sends SIGKILL to the process and restarts it. Returns false if it was not running. */
  kill(mode: Mode): boolean {
    const clawProcess = this.#untrackProcess(mode);
    if (clawProcess) this.#restartProcess(mode, clawProcess.stop("SIGKILL"));
    return !!clawProcess;
  }

  /** Kills the managed Redis, which Claw restarts. Returns false if it was not running, as do the other Redis faults. */
  killRedis(): Promise<boolean> {
    return this.#injectRedisFault(async (_, pid) => process.kill(pid, "SIGKILL"));
  }

  /** Kills Redis, and leaves zero bytes at the end of its append-only file. */
  simulatePowerCut(): Promise<boolean> {
    return this.#injectRedisFault(async (_, pid) => {
      process.kill(pid, "SIGSTOP");
      // SIGSTOP takes effect after a write in progress.
      await sleep(50);
      await appendFile(await this.#findAppendOnlyFile(), Buffer.alloc(4096)).finally(() =>
        process.kill(pid, "SIGKILL"),
      );
    });
  }

  /** Makes Redis's next append fail after a few bytes, as on a full disk, until Redis is restarted. */
  simulateFullDisk(): Promise<boolean> {
    return this.#injectRedisFault(async (_, pid) => {
      const { size } = await stat(await this.#findAppendOnlyFile());
      await execa("prlimit", [`--pid=${pid}`, `--fsize=${size + 10}`, "--core=0"]);
    });
  }

  /** Leaves delivery recovery's cursor a day in the future, as a clock that was set back does. */
  simulateClockSetBack(): Promise<boolean> {
    return this.#injectRedisFault((redis) => redis.set("claw:catch-up:since", Date.now() + DAY_MS));
  }

  async #findAppendOnlyFile(): Promise<string> {
    return findActiveSegment(join(this.#environment.dataDir, "redis"));
  }

  async #injectRedisFault(injectFault: (redis: Redis, pid: number) => Promise<unknown>): Promise<boolean> {
    const redis = new Redis(join(this.#environment.dataDir, "redis/socket"), {
      lazyConnect: true,
      retryStrategy: null,
    });
    try {
      await redis.on("error", () => {}).connect();
      await injectFault(redis, Number(/process_id:(\d+)/.exec(await redis.info("server"))[1]));
      return true;
    } catch {
      return false;
    } finally {
      redis.disconnect();
    }
  }

  async close() {
    await this.waitForRestarts();
    await Promise.all([...this.#processes.keys()].map((mode) => this.#untrackProcess(mode).stop("SIGKILL")));
    await this.#proxy.close();
  }

  #untrackProcess(mode: Mode) {
    const clawProcess = this.#processes.get(mode);
    this.#processes.delete(mode);
    if (mode === "serve") this.#environment.github.hooks.url = this.#proxy.url;
    return clawProcess;
  }

  #restartProcess(mode: Mode, exited?: Promise<unknown>) {
    const restart = Promise.resolve(exited)
      .then(() => this.start(mode))
      .catch((error) => {
        if (this.crashes.push(error.message) < 10) this.#restartProcess(mode);
      })
      .finally(() => this.#restarts.delete(restart));
    this.#restarts.add(restart);
  }
}
