import { isIP } from "node:net";
import type { Redis, RedisOptions } from "ioredis";
import pTimeout from "p-timeout";
import type { Logger } from "pino";
import { OperatorError } from "../lib/user-error.ts";
import { BatchingRedis } from "./batching-redis.ts";
import { KEY_PREFIX, migrateStore } from "./format.ts";
import { ManagedRedisServer } from "./managed-redis.ts";

const CONNECT_TIMEOUT_MS = 10_000;

export interface Store {
  /** The main connection. It prefixes keys with `KEY_PREFIX`, so that Claw can share a Redis database. */
  redis: Redis;
  /** Opens another connection, without the prefix, for BullMQ or a subscription. `close` also closes it. */
  connect(options?: Pick<RedisOptions, "protocol">): Redis;
  /** Rewrites the managed server's append-only file, which until then still contains deleted data. */
  compact(): Promise<void>;
  close(): Promise<void>;
}

/** Connects to `redisUrl`, or else to a managed server in `dataDir`, and migrates the data to the current format. */
export async function openStore(
  { redisUrl, dataDir }: { redisUrl: string | undefined; dataDir: string },
  log: Logger,
): Promise<Store> {
  const server = redisUrl ?? new ManagedRedisServer(dataDir);
  const managedServer = typeof server === "string" ? undefined : server;
  await managedServer?.ensureRunning();

  const connections: Redis[] = [];
  const openConnection = (options: Pick<RedisOptions, "keyPrefix" | "lazyConnect" | "protocol"> = {}) => {
    const connection = new BatchingRedis(typeof server === "string" ? server : server.socketPath, {
      // Commands stay queued during a restart of Redis instead of failing.
      maxRetriesPerRequest: null,
      retryStrategy: (attempt) => Math.min(attempt * 50, 1000),
      ...getTlsOptions(redisUrl),
      ...options,
    });
    connections.push(connection.on("error", (error) => log.debug({ err: error }, "Redis connection failed")));
    return connection;
  };
  const closeStore = async () => {
    for (const connection of connections) connection.disconnect();
    await managedServer?.stop();
  };

  const redis = openConnection({ keyPrefix: KEY_PREFIX, lazyConnect: true });
  try {
    // The server that `ensureRunning` found may since have exited together with the process that started it.
    await connectWithTimeout(redis).catch((error: unknown) => managedServer?.ensureRunning() ?? Promise.reject(error));
    redis.on("reconnecting", () => {
      log.warn("Reconnecting to Redis");
      managedServer?.ensureRunning().catch((error: unknown) => log.error({ err: error }, "Could not restart Redis"));
    });
    await migrateStore(redis, log);
  } catch (error) {
    await closeStore();
    throw error;
  }
  return {
    redis,
    connect: openConnection,
    close: closeStore,
    async compact() {
      if (!managedServer) return;
      if ((await redis.info("persistence")).includes("aof_rewrite_in_progress:0")) await redis.bgrewriteaof();
    },
  };
}

/** ioredis sends no TLS server name (SNI), by which hosted services route connections. An IP address is not a valid one. */
function getTlsOptions(redisUrl: string | undefined): Pick<RedisOptions, "tls"> {
  const url = URL.parse(redisUrl ?? "");
  if (url?.protocol !== "rediss:" || isIP(url.hostname.replace(/^\[|\]$/g, ""))) return {};
  return { tls: { servername: url.hostname } };
}

async function connectWithTimeout(redis: Redis): Promise<void> {
  const errorMessages: string[] = [];
  redis.once("error", (error) => errorMessages.push(error.message || error.name));
  const timeout = { milliseconds: CONNECT_TIMEOUT_MS, message: `no response in ${CONNECT_TIMEOUT_MS / 1000} s` };
  await pTimeout(redis.connect(), timeout).catch((error: Error) => errorMessages.push(error.message));
  // If the selected database does not exist, ioredis emits an error but still connects, to database 0.
  if (errorMessages.length > 0) throw new OperatorError(`Cannot reach Redis (${errorMessages[0]}). Check REDIS_URL.`);
}
