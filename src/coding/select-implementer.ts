import { z } from "zod";
import { UserError } from "../lib/user-error.ts";
import { createCodexImplementer } from "./codex/implementer.ts";
import * as codexMessages from "./codex/messages.ts";
import { createAgentImplementer, type Implementer } from "./implementer.ts";
import type { Tier } from "./tiers.ts";

/** Returns an implementer that delegates to the one selected by the `engine` setting. */
export function selectImplementer(tier: Tier = "medium"): Implementer {
  return async (input) => {
    const { run } = input.agentWorkspace.context;
    // The engines' transcript formats differ, so a run keeps the engine that it started with.
    const usesCodex = await run.step("uses-codex", z.boolean(), async () => run.settings.engine === "codex");
    if (usesCodex && run.settings.supervised) {
      throw new UserError(codexMessages.SUPERVISION_UNSUPPORTED);
    }
    const implement = usesCodex ? createCodexImplementer(tier) : createAgentImplementer("implementer");
    return implement(input);
  };
}
