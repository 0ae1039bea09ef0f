import { expect, it } from "vitest";
import { z } from "zod";
import { Mailbox } from "../../src/queue/mailbox.ts";
import { startQueue } from "./support.ts";

async function startMailbox() {
  const mailbox = new Mailbox({ name: "numbers", queue: "events" }, z.number());
  const handledMessages: number[] = [];
  const [drainTask] = mailbox.createTasks(async (_, message) => void handledMessages.push(message));
  return { mailbox, handledMessages, queue: await startQueue(drainTask) };
}

it("stores a burst before it enqueues jobs, and then handles each partition in order", async () => {
  const { mailbox, handledMessages, queue } = await startMailbox();
  const messages = Array.from({ length: 300 }, (_, index) => index);
  const writes = messages.map((message) => mailbox.accept(queue, `partition ${message % 3}`, String(message), message));
  expect(queue.jobs.intakePriority.isBurstActive).toBe(true);
  await Promise.all(writes);

  await expect.poll(() => handledMessages.length).toBe(messages.length);
  const isInFirstPartition = (message: number) => message % 3 === 0;
  expect(handledMessages.filter(isInFirstPartition)).toEqual(messages.filter(isInFirstPartition));
  await expect.poll(() => queue.jobs.intakePriority.isBurstActive).toBe(false);
});

it("moves unreadable messages to the dead-letter list, and handles the messages after them", async () => {
  const { mailbox, handledMessages, queue } = await startMailbox();
  const invalidPayloads = ["{not JSON", '"private text"'];
  await queue.redis.rpush("mail:numbers:a", "1", ...invalidPayloads);
  await mailbox.send(queue, "a", "second", 2);

  await expect.poll(() => queue.redis.exists("mail:numbers:a")).toBe(0);
  expect(handledMessages).toEqual([1, 2]);
  const deadLetters = (await queue.redis.lrange("dead-letters", 0, -1)).map((json) => JSON.parse(json));
  expect(deadLetters).toMatchObject(invalidPayloads.map((payload) => ({ task: "numbers", source: "a", payload })));
  expect(queue.logs.map(({ msg }) => msg)).toEqual(Array(2).fill(expect.stringContaining("dead-letter list")));
  expect(JSON.stringify(queue.logs)).not.toContain("private text");
});
