import { extname } from "node:path";
import { Worker } from "node:worker_threads";
import { type BirpcReturn, createBirpc } from "birpc";
import { z } from "zod";
import { safeMarkdownSchema } from "../../lib/safe-markdown.ts";
import { UserError } from "../../lib/user-error.ts";
import type { SearchOperations } from "./search-worker.ts";

/** The worker is a `.ts` file in a checkout and a `.js` file in the package. */
const WORKER_URL = new URL(`search-worker${extname(import.meta.filename)}`, import.meta.url);

const serializedUserErrorSchema = z.object({ userErrorMessage: safeMarkdownSchema });

interface Connection {
  worker: Worker;
  rpc: BirpcReturn<SearchOperations>;
}

/** Runs the search indexes on a worker thread, so that indexing and training never delay webhooks or lock renewal. */
export class SearchThread {
  readonly #workerData: { snapshotDirectory: string; maxRepositories: number };
  #connection: Connection | undefined;
  #isClosed = false;

  /** The least recently used index is evicted when there are more than `maxRepositories`. */
  constructor(snapshotDirectory: string, { maxRepositories = 20 } = {}) {
    this.#workerData = { snapshotDirectory, maxRepositories };
  }

  /** Calls an operation on the worker. Operations start in call order. */
  async call<Name extends keyof SearchOperations>(name: Name, ...args: Parameters<SearchOperations[Name]>) {
    if (this.#isClosed) throw new Error("The search thread is closed.");
    this.#connection ??= this.#startWorker();
    return this.#connection.rpc.$call(name, ...args).catch((error: unknown) => {
      const { data } = serializedUserErrorSchema.safeParse(error);
      throw data ? new UserError(data.userErrorMessage) : error;
    });
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#connection?.worker.terminate();
  }

  /** If the worker exits, for example when out of memory, pending calls are rejected and the next call restarts it. */
  #startWorker(): Connection {
    const worker = new Worker(WORKER_URL, { workerData: this.#workerData });
    const rpc = createBirpc<SearchOperations>(
      {},
      {
        post: (message) => worker.postMessage(message),
        on: (listener) => void worker.on("message", listener),
        // Disabled, because training on a large backlog can take minutes.
        timeout: -1,
      },
    );
    let cause: unknown;
    worker.on("error", (error) => {
      cause = error;
    });
    worker.on("exit", (exitCode) => {
      this.#connection = undefined;
      rpc.$close(new Error(`The search thread stopped with exit code ${exitCode}.`, { cause }));
    });
    return { worker, rpc };
  }
}
