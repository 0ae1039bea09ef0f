import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { Server, Socket } from "node:net";
import { Readable } from "node:stream";
import type { InputData } from "../sandbox.ts";
import {
  type BubblewrapCommand,
  type BubblewrapOptions,
  buildCommandLine,
  buildCommandScript,
  FD,
} from "./command-line.ts";
import { writeIdMaps } from "./user.ts";

/**
 * A bubblewrap process: new namespaces that wait for one command and end when it or Claw exits. Creating them is most
 * of the cost of a short command, and can be done before the command is known.
 */
export class BubblewrapProcess {
  readonly #child: ChildProcess;
  readonly #closed: Promise<unknown>;
  readonly #errors: unknown[] = [];
  #statusJson = "";

  constructor(options: BubblewrapOptions) {
    const { args, bwrapArgs } = buildCommandLine(options);
    const standardStream = options.hasTerminal ? "inherit" : "pipe";
    const ipcChannel = options.ports?.size ? "ipc" : "ignore";
    const idMapsPipe = options.shouldDropPrivileges ? "pipe" : "ignore";
    this.#child = spawn("bash", args, {
      cwd: "/",
      // A new session has no controlling terminal to inject input into, and can be killed as a process group.
      detached: true,
      env: { PATH: process.env.PATH },
      stdio: [standardStream, standardStream, standardStream, "pipe", "pipe", ipcChannel, "pipe", idMapsPipe, "pipe"],
    });
    this.#closed = once(this.#child, "close").catch((error) => this.#errors.push(error));
    this.#child.on("exit", () => this.#getPipe(FD.watchdog)?.end("\n"));
    // Ignores EPIPE, which occurs if the command does not read stdin or bubblewrap has exited. `run` reports which.
    for (const pipe of this.#listPipes()) pipe.on("error", () => {});
    this.#child.on("message", (port, listener) => {
      if (listener instanceof Server) options.ports?.get(Number(port))?.(listener);
    });
    this.#getPipe(FD.status)?.on("data", (chunk) => (this.#statusJson += chunk));
    if (options.shouldDropPrivileges) this.#getPipe(FD.status)?.on("data", () => this.#writeIdMaps());
    // Passing the arguments through a pipe keeps host paths out of process listings.
    this.#getPipe(FD.options)?.end(`${bwrapArgs.join("\0")}\0`);
  }

  get isAlive(): boolean {
    return this.#child.pid !== undefined && this.#child.exitCode === null && this.#child.signalCode === null;
  }

  /** The host pid of the namespaces' init process, once bubblewrap has reported it. */
  get initPid(): number | undefined {
    const pid = /"child-pid": (\d+)\D/.exec(this.#statusJson)?.[1];
    return pid ? Number(pid) : undefined;
  }

  /** Lets Claw exit while this process is idle. */
  unref(): this {
    for (const handle of [this.#child, ...this.#listPipes()]) handle.unref();
    return this;
  }

  /** Resolves with the command's exit code, or with `undefined` if bubblewrap was killed or could not start. */
  async run(command: BubblewrapCommand): Promise<number | undefined> {
    const forwardResize = () => this.#sendSignal("SIGWINCH");
    if (command.stdio) {
      this.#writeStdin(command.stdio.stdin);
      this.#child.stdout?.on("data", this.#wrapListener(command.stdio.onStdout));
      this.#child.stderr?.on("data", this.#wrapListener(command.stdio.onStderr));
    } else process.on("SIGWINCH", forwardResize);
    this.#getPipe(FD.command)?.end(buildCommandScript(command));
    await this.#waitUntilClosed();
    process.off("SIGWINCH", forwardResize);
    if (this.#errors.length > 0) throw this.#errors[0];
    return this.#statusJson.includes('"exit-code"') ? (this.#child.exitCode ?? undefined) : undefined;
  }

  /** Kills every process in the namespaces. */
  async kill(): Promise<void> {
    this.#sendSignal("SIGKILL");
    await this.#waitUntilClosed();
  }

  #writeStdin(input: InputData | undefined): void {
    const { stdin } = this.#child;
    if (!stdin || typeof input !== "function") return void stdin?.end(input);
    const source = Readable.from(input(), { objectMode: false }).on("error", (error) => this.#abortCommand(error));
    source.pipe(stdin);
    void this.#closed.then(() => source.destroy());
  }

  /** Kills the command, and makes `run` throw `error`. */
  #abortCommand(error: unknown): void {
    this.#errors.push(error);
    void this.kill();
  }

  #waitUntilClosed(): Promise<unknown> {
    for (const handle of [this.#child, ...this.#listPipes()]) handle.ref();
    return this.#closed;
  }

  #sendSignal(signal: NodeJS.Signals): void {
    if (!this.#child.pid || !this.isAlive) return;
    try {
      process.kill(-this.#child.pid, signal);
    } catch {
      // The process has exited, but Node has not emitted `exit` yet.
    }
  }

  #writeIdMaps(): void {
    const pid = this.initPid;
    const idMapsPipe = this.#getPipe(FD.idMapsWritten);
    if (!pid || !idMapsPipe?.writable) return;
    try {
      writeIdMaps(pid);
      idMapsPipe.end("\n");
    } catch {
      void this.kill();
    }
  }

  /** An exception in `listener` kills the command and is rethrown by `run`, instead of crashing Claw. */
  #wrapListener(listener: (chunk: Buffer) => void): (chunk: Buffer) => void {
    return (chunk) => {
      try {
        if (this.#errors.length === 0) listener(chunk);
      } catch (error) {
        this.#abortCommand(error);
      }
    };
  }

  #getPipe(fd: number): Socket | undefined {
    // A spawn that ran out of descriptors has no `stdio`.
    const stream = this.#child.stdio?.at(fd);
    return stream instanceof Socket ? stream : undefined;
  }

  #listPipes(): Socket[] {
    return (this.#child.stdio ?? []).filter((stream) => stream instanceof Socket).filter((pipe) => !pipe.destroyed);
  }
}

/** A terminal or a proxy belongs to one command, so only a process with neither can be spawned in advance. */
const canPrespawn = (options: BubblewrapOptions): boolean => !options.hasTerminal && !options.ports?.size;

/** Keeps one idle process for the next command, spawned while the current command or a model call runs. */
export class BubblewrapPool {
  #idle: { bwrap: BubblewrapProcess; mounts: string } | undefined;

  /** Returns the idle process if it matches `options`, otherwise a new one. */
  acquire(options: BubblewrapOptions): BubblewrapProcess {
    const idle = this.#idle;
    if (!idle || !canPrespawn(options)) return new BubblewrapProcess(options);
    this.#idle = undefined;
    if (idle.bwrap.isAlive && idle.mounts === options.mounts.join("\0")) return idle.bwrap;
    void idle.bwrap.kill();
    return new BubblewrapProcess(options);
  }

  prespawn(options: BubblewrapOptions): void {
    if (canPrespawn(options))
      this.#idle ??= { bwrap: new BubblewrapProcess(options).unref(), mounts: options.mounts.join("\0") };
  }

  async clear(): Promise<void> {
    const idle = this.#idle;
    this.#idle = undefined;
    await idle?.bwrap.kill();
  }
}
