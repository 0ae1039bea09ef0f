import { z } from "zod";
import { parseDuplicateMark } from "../../../backlog/duplicate-marks.ts";
import type { PairStore } from "../../../backlog/pair-store.ts";
import type { BacklogService } from "../../../backlog/sync/backlog-service.ts";
import type { RunStore } from "../../../engine/run-store.ts";
import { readSettingsIfValid } from "../../../github/contents.ts";
import { isBot } from "../../../github/items.ts";
import { proposeOrphanReopens } from "../../../workflows/triage/reopen.ts";
import { suggestWorkflow } from "../../../workflows/triage/suggest.ts";
import { getItemNumber, itemEventSchema, itemPayloadSchema, type Listener, userPayloadSchema } from "../listener.ts";

const issueOpenedSchema = z.object({ issue: itemPayloadSchema, sender: userPayloadSchema });

/** Starts a suggestion run for a new issue if the `suggest` setting enables one. */
export const issueOpenedListener: Listener<z.infer<typeof issueOpenedSchema>, { runs: RunStore }> = {
  name: "issue-opened",
  payloadSchema: issueOpenedSchema,
  shouldHandle: ({ sender }) => !isBot(sender.login),
  async handle({ issue: { number } }, { dependencies, client }) {
    const settings = await readSettingsIfValid(client);
    if (!settings?.suggest.labels && !settings?.suggest.duplicates) return;
    await dependencies.runs.start(client, suggestWorkflow, {
      source: `opened/${number}`,
      input: { number },
      title: "Suggestions for a new issue",
      origin: { actor: client.login, channel: "automatic", at: Date.now() },
      thread: { number, isPull: false },
      background: true,
      quiet: true,
    });
  },
};

const itemChangedSchema = itemEventSchema.extend({
  action: z.string(),
  comment: z.object({ body: z.string(), user: userPayloadSchema.nullable() }).optional(),
});

/** The only comments in the backlog mirror are users' "Duplicate of #N" markers. Any edit may have removed one. */
const canAffectMirror = ({ action, comment }: z.infer<typeof itemChangedSchema>): boolean =>
  !comment || (comment.user?.type !== "Bot" && (action === "edited" || parseDuplicateMark(comment.body) !== null));

/** Schedules a refetch of the item. No data is copied from the payload, so a stale delivery is harmless. */
export const itemChangedListener: Listener<z.infer<typeof itemChangedSchema>, { backlogs: BacklogService }> = {
  name: "item-changed",
  payloadSchema: itemChangedSchema,
  shouldHandle: canAffectMirror,
  handle: (payload, { dependencies, client }) =>
    dependencies.backlogs.scheduleRefresh(client.repo.id, [getItemNumber(payload)]),
};

const itemReopenedSchema = itemEventSchema.extend({ sender: userPayloadSchema });

/** A user who reopens an item that Claw closed marks the pair as distinct, as `/claw undo` does. */
export const itemReopenedListener: Listener<z.infer<typeof itemReopenedSchema>, { pairs: PairStore }> = {
  name: "close-overruled",
  payloadSchema: itemReopenedSchema,
  shouldHandle: ({ sender }) => !isBot(sender.login),
  async handle(event, { dependencies: { pairs }, client: { repo } }) {
    const number = getItemNumber(event);
    const canonicalNumber = (await pairs.listClosedItems(repo.id)).get(number);
    if (canonicalNumber === undefined) return;
    await pairs.markDistinct(repo.id, [number, canonicalNumber]);
    await pairs.markReopened(repo.id, number);
  },
};

/** Proposes to reopen the duplicates of a canonical item that was closed without being resolved. */
export const canonicalClosedListener: Listener<
  z.infer<typeof itemEventSchema>,
  Parameters<typeof proposeOrphanReopens>[0]
> = {
  name: "survivor-closed",
  payloadSchema: itemEventSchema,
  handle: (payload, { dependencies, client }) => proposeOrphanReopens(dependencies, client, getItemNumber(payload)),
};
