// Stores each webhook event in a mailbox, from which a worker passes it to its listener.
import type { Logger } from "pino";
import { z } from "zod";
import type { GitHub } from "../../github/github.ts";
import { type Repo, repoSchema } from "../../github/repo.ts";
import type { Task } from "../../queue/job-queue.ts";
import { Mailbox, type MailboxDependencies } from "../../queue/mailbox.ts";
import type { Listener } from "./listener.ts";
import { repositorySyncTask } from "./listeners/installation.ts";

/** A webhook delivery whose signature has been verified. */
export interface Delivery {
  id: string;
  name: string;
  payload: unknown;
}

export interface IntakeDependencies extends MailboxDependencies {
  log: Logger;
}

const repositorySchema = z.object({ id: z.number(), full_name: z.string(), private: z.boolean() });
const repositoryListSchema = z.array(repositorySchema).optional();

const envelopeSchema = z.object({
  installation: z.object({ id: z.number() }),
  repository: repositorySchema.nullish(),
  repositories: repositoryListSchema,
  repositories_added: repositoryListSchema,
  repositories_removed: repositoryListSchema,
});

const storedEventSchema = z.object({
  listener: z.string(),
  source: z.string(),
  repo: repoSchema,
  payload: z.unknown(),
});
type StoredEvent = z.infer<typeof storedEventSchema>;

const inbox = new Mailbox({ name: "event", queue: "events" }, storedEventSchema);

/** An installation event affects each repository that it lists. */
function listAffectedRepos({ installation, repository, ...lists }: z.infer<typeof envelopeSchema>): Repo[] {
  return [repository, lists.repositories, lists.repositories_added, lists.repositories_removed]
    .flat()
    .filter((repo) => repo !== undefined && repo !== null)
    .map((repo) => ({ id: repo.id, installationId: installation.id, fullName: repo.full_name, private: repo.private }));
}

/** Stores one event for `listener` per affected repository. Must resolve before `delivery` is acknowledged. */
export async function storeEvent<Payload>(
  dependencies: IntakeDependencies,
  listener: Listener<Payload, never>,
  delivery: Delivery,
): Promise<void> {
  const { data: envelope } = envelopeSchema.safeParse(delivery.payload);
  if (!envelope) return;
  const { success, data: payload, error } = listener.payloadSchema.safeParse(delivery.payload);
  if (!success) {
    dependencies.log.warn({ err: error, listener: listener.name }, "Ignored a delivery with an invalid payload");
    return;
  }
  if (listener.shouldHandle?.(payload) === false) return;
  const source = listener.getSource?.(payload) ?? `delivery/${delivery.id}`;
  const partition = listener.getPartition?.(payload) ?? listener.name;
  await Promise.all(
    listAffectedRepos(envelope).map((repo) => {
      const event = { listener: listener.name, source, repo, payload };
      return inbox.accept(dependencies, `${repo.id}/${partition}`, `${repo.id}/${listener.name}/${source}`, event);
    }),
  );
}

/** Registers `repo` and returns its client, or undefined if its owner is not allowed. */
async function openEventRepo({ github, jobs, log }: IntakeDependencies & { github: GitHub }, repo: Repo) {
  const storedRepo = await github.getRepo(repo.id);
  // The event may be older than `storedRepo`, so only `repositorySyncTask` may mark a private repository as public.
  const isPrivate = repo.private || storedRepo?.private === true;
  if (!(await github.registerRepo({ ...repo, private: isPrivate }))) {
    log.warn({ repo: repo.fullName }, "Ignored an event: its owner is not in CLAW_ALLOWED_OWNERS");
    return undefined;
  }
  // Either the event's name is stale, or a rename of the owner has also changed other repositories' names.
  if (storedRepo && storedRepo.fullName !== repo.fullName) await jobs.enqueueTask(repositorySyncTask, "");
  return github.getClient(repo.id);
}

/** Returns the tasks that pass stored events to `listeners`. An event for an unknown listener is dropped. */
export function createEventTasks<Dependencies extends IntakeDependencies & { github: GitHub }>(
  listeners: Listener<unknown, Dependencies>[],
): Task<Dependencies>[] {
  const createHandler =
    (method: "handle" | "handleFinalFailure") => async (dependencies: Dependencies, event: StoredEvent) => {
      const listener = listeners.find(({ name }) => name === event.listener);
      const client = listener && (await openEventRepo(dependencies, event.repo));
      if (!client) return;
      await listener[method]?.(listener.payloadSchema.parse(event.payload), {
        dependencies,
        client,
        source: event.source,
      });
    };
  return inbox.createTasks(createHandler("handle"), createHandler("handleFinalFailure"));
}
