import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdir, readFile, rename } from "node:fs/promises";
import { connect } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { lock } from "proper-lockfile";
import { OperatorError } from "../lib/user-error.ts";
import { reserveAppendSpace, trimTrailingZeros } from "./append-only-file.ts";

const MAX_SOCKET_PATH_BYTES = 103;
const RESERVE_INTERVAL_MS = 5000;
const EXIT_COMMAND_NOT_FOUND = 127;

/** Stops Redis when the script's standard input closes, which happens even if Claw is killed with SIGKILL. */
const SUPERVISOR_SCRIPT = `exec 3<&0
  redis-server "$@" & redis=$!
  { read -r _ <&3; kill $redis; } &
  wait $redis`;

/** A `redis-server` in `dataDir`. All processes that use that directory share it, and any of them can start it. */
export class ManagedRedisServer {
  readonly socketPath: string;
  readonly #directory: string;
  #stopServer: (() => Promise<unknown>) | undefined;
  #pendingStart: Promise<void> | undefined;

  constructor(dataDir: string) {
    this.#directory = join(dataDir, "redis");
    this.socketPath = join(this.#directory, "socket");
    if (Buffer.byteLength(this.socketPath) > MAX_SOCKET_PATH_BYTES) {
      throw new OperatorError(`${this.socketPath} is too long for a Unix socket. Set CLAW_DATA_DIR to a shorter path.`);
    }
  }

  ensureRunning(): Promise<void> {
    this.#pendingStart ??= this.#startIfAbsent().finally(() => {
      this.#pendingStart = undefined;
    });
    return this.#pendingStart;
  }

  /** Stops the server if this process started it. */
  async stop(): Promise<void> {
    await this.#pendingStart?.catch(() => {});
    await this.#stopServer?.();
  }

  async #startIfAbsent(): Promise<void> {
    await mkdir(this.#directory, { recursive: true, mode: 0o700 });
    // Two servers on one append-only file would corrupt it.
    const releaseLock = await lock(this.#directory, { retries: { retries: 300, minTimeout: 50, maxTimeout: 100 } });
    try {
      if ((await this.#sendPing()) === undefined) await this.#startServer();
    } finally {
      await releaseLock();
    }
  }

  async #startServer(): Promise<void> {
    const logfile = join(this.#directory, "log");
    // Keep the previous server's log, which records why it exited.
    if (existsSync(logfile)) await rename(logfile, `${logfile}.before`);
    await trimTrailingZeros(this.#directory);
    const config = {
      dir: this.#directory,
      logfile,
      loglevel: "warning",
      port: "0",
      unixsocket: this.socketPath,
      unixsocketperm: "600",
      appendonly: "yes",
      appendfsync: "always",
      save: "",
      "maxmemory-policy": "noeviction",
    };
    const args = Object.entries(config).flatMap(([name, value]) => [`--${name}`, value]);
    // Detached, so that Ctrl-C signals only Claw, which needs Redis during its shutdown.
    const supervisor = spawn("sh", ["-c", SUPERVISOR_SCRIPT, "sh", ...args], {
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
      env: { PATH: process.env.PATH },
    });
    const exitEvent = once(supervisor, "exit");
    this.#stopServer = () => {
      supervisor.stdin.destroy();
      return exitEvent;
    };
    // Redis listens before it has loaded its data, which can still fail.
    while (!(await this.#sendPing())?.startsWith("+PONG")) {
      if (supervisor.exitCode === EXIT_COMMAND_NOT_FOUND) {
        throw new OperatorError(
          "redis-server is not installed. Install it with your package manager, or set REDIS_URL.",
        );
      }
      if (supervisor.exitCode !== null) {
        const lastLine = (await readFile(logfile, "utf8").catch(() => "")).trim().split("\n").at(-1);
        throw new OperatorError(`redis-server did not start. Its log is ${logfile}.\n${lastLine}`.trim());
      }
      await sleep(10);
    }
    // Without a reservation, Redis exits on a full disk and is restarted until space is free.
    const reserveSpace = () => reserveAppendSpace(this.#directory).catch(() => {});
    const reserveTimer = setInterval(reserveSpace, RESERVE_INTERVAL_MS).unref();
    void exitEvent.finally(() => clearInterval(reserveTimer));
    await reserveSpace();
  }

  /** Returns the raw reply, or `undefined` if no server is listening. */
  async #sendPing(): Promise<string | undefined> {
    const socket = connect(this.socketPath);
    try {
      socket.write("PING\r\n");
      const [reply] = await Promise.race([once(socket, "data"), once(socket, "end")]);
      return reply?.toString();
    } catch {
      return undefined;
    } finally {
      socket.destroy();
    }
  }
}
