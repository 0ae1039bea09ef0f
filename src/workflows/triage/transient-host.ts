import { AgentStalledError } from "../../agent/errors.ts";
import type { AgentHost } from "../../agent/host.ts";
import * as messages from "./messages.ts";

/** Bounds one conversation, because a sweep as a whole is limited only by the daily budget. */
const MAX_MODEL_CALLS = 30;

export type SharedHost = Omit<AgentHost, "transcript">;

/** Returns a host for one conversation whose transcript stays in memory. After a restart it is repeated in full. */
export function createTransientHost(host: SharedHost): AgentHost {
  const entries: unknown[] = [];
  let callCount = 0;
  return {
    ...host,
    transcript: { read: async () => entries, append: async (...newEntries) => void entries.push(...newEntries) },
    meter: {
      record: (usage) => host.meter.record(usage),
      async check() {
        if (++callCount > MAX_MODEL_CALLS) throw new AgentStalledError(messages.formatCallLimit(MAX_MODEL_CALLS));
        return host.meter.check();
      },
    },
  };
}
