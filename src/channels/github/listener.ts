import { z } from "zod";
import type { RepoClient } from "../../github/client.ts";
import { isBot } from "../../github/items.ts";

export interface EventContext<Dependencies> {
  dependencies: Dependencies;
  client: RepoClient;
  /** The event's idempotency key, which is the same for every redelivery. */
  source: string;
}

/**
 * Handles stored webhook events in a worker. `src/app/probot.ts` subscribes it to its events. Deliveries can be late,
 * duplicated and out of order, so `handle` must be idempotent.
 */
export interface Listener<Payload, Dependencies> {
  /** Stored with each event, so it must not change. */
  name: string;
  /** Only the fields that it keeps are stored. It must accept its own output. */
  payloadSchema: z.ZodType<Payload>;
  /** A filter that makes no request. If it returns false, the delivery is acknowledged and not stored. */
  shouldHandle?(payload: Payload): boolean;
  /** The idempotency key. Defaults to the delivery id. */
  getSource?(payload: Payload): string;
  /** A repository's events are handled in order within a partition. Defaults to `name`. */
  getPartition?(payload: Payload): string;
  handle(payload: Payload, context: EventContext<Dependencies>): Promise<void>;
  /** Called after the last attempt of `handle` has failed. */
  handleFinalFailure?(payload: Payload, context: EventContext<Dependencies>): Promise<void>;
}

export const userPayloadSchema = z.object({
  id: z.number().optional(),
  login: z.string(),
  type: z.string().optional(),
});

export const isHuman = ({ login, type }: z.infer<typeof userPayloadSchema>): boolean => type !== "Bot" && !isBot(login);

/** An issue or a pull request. */
export const itemPayloadSchema = z.object({
  number: z.number(),
  user: userPayloadSchema.nullish(),
  labels: z.array(z.object({ name: z.string() })).default([]),
  pull_request: z.object({}).nullish(),
  updated_at: z.string(),
});

const itemReferenceSchema = z.object({ number: z.number() }).optional();

/** An event that has either an `issue` or a `pull_request`. */
export const itemEventSchema = z.object({ issue: itemReferenceSchema, pull_request: itemReferenceSchema });

export function getItemNumber({ issue, pull_request }: z.infer<typeof itemEventSchema>): number {
  const item = issue ?? pull_request;
  if (!item) throw new Error("The event payload has neither `issue` nor `pull_request`.");
  return item.number;
}
