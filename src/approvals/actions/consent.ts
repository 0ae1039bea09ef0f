import { type ActionHandler, APPLY_VERDICT } from "./handler.ts";
import * as messages from "./messages.ts";
import type { ConsentAction } from "./schemas.ts";

/** Permits a run to continue. It writes nothing, but needs the same approval and ledger entries as a write. */
export const consentHandler: ActionHandler<ConsentAction, undefined> = {
  writeCount: 0,
  formatAction: ({ markdown }) => markdown,
  listItemNumbers: () => [],
  readFacts: async (actions) => actions.map(() => undefined),
  evaluateAction: () => APPLY_VERDICT,
  applyAction: async ({ markdown }) => ({ markdown: messages.formatConsentGiven(markdown) }),
};
