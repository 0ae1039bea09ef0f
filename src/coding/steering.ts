// An agent reads `/claw steer` messages between steps. A message that arrives after its last step must start another
// turn, so the run stores how many messages each agent has read.

import { z } from "zod";
import type { AgentHost } from "../agent/host.ts";
import type { Run } from "../engine/run.ts";
import { defineStateKey } from "../engine/state-store.ts";

/** Precedes steering messages that arrived after the implementer's answer. */
export const STEERED_PROMPT =
  "A maintainer has new instructions for the work that you finished. It is still in the checkout: revise it to match, then finish with a title and summary for the whole change.";

const getReadCountKey = (agent: string) => defineStateKey(`${agent}/heard`, z.number());

/** Like `run.createAgentHost`, but stores the count of steering messages read. */
export function createSteerableHost(run: Run, agent: string): AgentHost {
  let readCount = 0;
  return {
    ...run.createAgentHost(agent),
    async readSteering() {
      const messages = await run.listSteeringMessages();
      if (messages.length > readCount) await run.save(getReadCountKey(agent), messages.length);
      readCount = messages.length;
      return messages;
    },
  };
}

export async function hasUnreadSteering(run: Run, agent: string): Promise<boolean> {
  const [messages, readCount = 0] = await Promise.all([run.listSteeringMessages(), run.load(getReadCountKey(agent))]);
  return messages.length > readCount;
}
