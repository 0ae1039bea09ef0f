import { type CheckOutcome, reportFault, reportOk, reportWarning } from "./check.ts";

const MIN_REDIS_VERSION = "6.2";
const MANAGED_REDIS_HINT = "For a managed Redis, change this in the provider's settings.";

/** Evaluates the output of INFO, because managed servers disable CONFIG. A field that is missing gives a warning. */
export function evaluateRedisInfo(
  info: string,
): Record<"Redis" | "Redis persistence" | "Redis eviction", CheckOutcome> {
  const getField = (name: string) => new RegExp(`^${name}:(.*)$`, "m").exec(info)?.[1];
  return {
    Redis: evaluateServer(getField("redis_version"), getField("cluster_enabled")),
    "Redis persistence": evaluatePersistence(getField("aof_enabled"), getField("aof_last_write_status")),
    "Redis eviction": evaluateEviction(getField("maxmemory_policy")),
  };
}

function evaluateServer(version: string | undefined, cluster: string | undefined): CheckOutcome {
  const remedy = `Use Redis ${MIN_REDIS_VERSION} or later.`;
  if (cluster === "1") return reportFault("The server is part of a cluster.", "Use a Redis with cluster mode off.");
  if (!version) return reportWarning("The server does not report its version.", remedy);
  const isUnsupported = version.localeCompare(MIN_REDIS_VERSION, "en", { numeric: true }) < 0;
  return isUnsupported ? reportFault(`Version ${version} is too old.`, remedy) : reportOk(`Version ${version}.`);
}

function evaluatePersistence(enabled: string | undefined, lastWrite: string | undefined): CheckOutcome {
  const remedy = `Set \`appendonly yes\`. ${MANAGED_REDIS_HINT}`;
  if (!enabled) return reportWarning("The server does not report whether it keeps an append-only file.", remedy);
  if (enabled !== "1") return reportFault("A crash would lose recent runs, approvals and ledger entries.", remedy);
  if (lastWrite === "err")
    return reportFault("Redis could not write its append-only file.", "Free disk space on the Redis host.");
  return reportOk("The append-only file is on.");
}

function evaluateEviction(policy: string | undefined): CheckOutcome {
  const remedy = `Set \`maxmemory-policy noeviction\`. ${MANAGED_REDIS_HINT}`;
  if (!policy) return reportWarning("The server does not report its eviction policy.", remedy);
  if (policy === "noeviction") return reportOk("Nothing is evicted.");
  return reportFault(`With ${policy}, a full Redis silently drops Claw's data.`, remedy);
}
