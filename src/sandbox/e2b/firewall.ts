import { ALL_TRAFFIC, type Sandbox as Remote } from "e2b";
import { retryOnRateLimit } from "./api.ts";

/**
 * E2B's network rules apply to a whole sandbox. This keeps them equal to the union of the running commands' hosts, so
 * concurrent commands can reach each other's hosts.
 */
export class Firewall {
  readonly #remote: Remote;
  readonly #activeHostLists = new Set<readonly string[]>();
  /** The current rules, or `undefined` if another process or a failed request may have changed them. */
  #appliedRules: string | undefined;
  #updateQueue: Promise<unknown> = Promise.resolve();

  constructor(remote: Remote, { isDenyAll }: { isDenyAll: boolean }) {
    this.#remote = remote;
    this.#appliedRules = isDenyAll ? "" : undefined;
  }

  async withAllowedHosts<T>(hosts: readonly string[], operation: () => Promise<T>): Promise<T> {
    const hostnames = hosts.map((host) => host.replace(/:\d+$/, "").toLowerCase());
    this.#activeHostLists.add(hostnames);
    try {
      await this.#applyRules();
      return await operation();
    } finally {
      this.#activeHostLists.delete(hostnames);
      // A failure here must not discard the result. It is safe: the next command starts only after the rules are
      // applied.
      await this.#applyRules().catch(() => {});
    }
  }

  #applyRules(): Promise<void> {
    const update = this.#updateQueue.then(async () => {
      const allowOut = [...new Set([...this.#activeHostLists].flat())].sort();
      if (allowOut.join() === this.#appliedRules) return;
      this.#appliedRules = undefined;
      await retryOnRateLimit(() =>
        this.#remote.updateNetwork({ denyOut: [ALL_TRAFFIC], ...(allowOut.length > 0 && { allowOut }) }),
      );
      this.#appliedRules = allowOut.join();
    });
    this.#updateQueue = update.catch(() => {});
    return update;
  }
}
