import type { Redis } from "ioredis";
import { z } from "zod";
import { DAY_MS } from "../../lib/time.ts";
import { MAX_SNAPSHOT_AGE_MS } from "../../sandbox/sandbox.ts";
import { RecordStore } from "../../storage/record-store.ts";
import { type Environment, environmentSchema } from "./environment.ts";

const ENVIRONMENT_TTL_MS = 90 * DAY_MS;

const packageCacheSchema = z.object({ installKey: z.string(), createdAt: z.number() });

/** The snapshot whose package caches seed a repository's next install. `createdAt` is when they were last empty. */
type PackageCache = z.infer<typeof packageCacheSchema>;

/** What Claw has learned about one repository's default branch. Losing a record only costs time. */
export class EnvironmentStore {
  readonly #environments: RecordStore<Environment>;
  readonly #packageCaches: RecordStore<PackageCache>;
  readonly #repoId: number;

  constructor(redis: Redis, repoId: number) {
    this.#environments = new RecordStore(redis, "environment", environmentSchema);
    this.#packageCaches = new RecordStore(redis, "package-cache", packageCacheSchema);
    this.#repoId = repoId;
  }

  /** Returns the environment that was confirmed for the detection inputs `inputKey`. */
  getEnvironment(inputKey: string): Promise<Environment | undefined> {
    return this.#environments.get(`${this.#repoId}:${inputKey}`);
  }

  saveEnvironment(inputKey: string, environment: Environment): Promise<void> {
    return this.#environments.setWithTtl(ENVIRONMENT_TTL_MS, `${this.#repoId}:${inputKey}`, environment);
  }

  getPackageCache(): Promise<PackageCache | undefined> {
    return this.#packageCaches.get(String(this.#repoId));
  }

  /** The record expires relative to `createdAt`, so that packages of old lockfiles do not accumulate forever. */
  savePackageCache(installKey: string, createdAt = Date.now()): Promise<void> {
    const ttlMs = Math.max(1, createdAt + MAX_SNAPSHOT_AGE_MS - Date.now());
    return this.#packageCaches.setWithTtl(ttlMs, String(this.#repoId), { installKey, createdAt });
  }
}
