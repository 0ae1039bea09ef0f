import type { AgentHost, TokenUsage } from "../../src/agent/host.ts";

/** An in-memory `AgentHost`. Entries are serialized to JSON, as they are in Redis. */
export function createMemoryHost(overrides: Partial<AgentHost> = {}) {
  const entries: any[] = [];
  const usage: TokenUsage[] = [];
  const steeringMessages: string[] = [];
  const activities: string[] = [];
  const host: AgentHost = {
    id: "run-1/agent",
    signal: new AbortController().signal,
    meter: { check: async () => 1_000_000, record: async (tokenUsage) => void usage.push(tokenUsage) },
    transcript: {
      read: async () => structuredClone(entries),
      append: async (...added) => void entries.push(...JSON.parse(JSON.stringify(added))),
    },
    readSteering: async () => [...steeringMessages],
    logActivity: async (text) => void activities.push(text),
    ...overrides,
  };
  return { ...host, entries, usage, steeringMessages, activities };
}
