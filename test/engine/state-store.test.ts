import { expect, it } from "vitest";
import { z } from "zod";
import { defineStateKey, RunStateStore } from "../../src/engine/state-store.ts";
import { startStore } from "../support/store.ts";

it("stores each pack segment once, and deletes it with its last reference", async () => {
  const { redis } = await startStore();
  const state = new RunStateStore(redis, "r-1");
  const [checkpoint, result, transcript] = ["checkpoint", "result", "log"].map((name) => defineStateKey(name, z.any()));
  const [shared, first, second] = ["A", "B", "C"].map((letter) => letter.repeat(10_000));
  const listStoredSegments = async () =>
    (await redis.hvals("run:r-1:values")).filter(({ length }) => length > 1000).sort();

  await state.set(checkpoint, { pack: `${shared}.${first}` });
  await state.setOnce(result, { change: { pack: `${shared}.small` } });
  await state.push(transcript, ["entry"], { stateEntry: { key: checkpoint, value: { pack: `${shared}.${second}` } } });
  expect(await listStoredSegments()).toEqual([shared, second]);
  expect(await state.get(checkpoint)).toEqual({ pack: `${shared}.${second}` });

  await state.set(checkpoint, undefined);
  expect(await state.setOnce(result, { pack: first })).toBe(false);
  expect(await listStoredSegments()).toEqual([shared]);
  expect(await state.get(result)).toEqual({ change: { pack: `${shared}.small` } });
  expect([await state.find(checkpoint), await state.list(transcript)]).toEqual([{ value: undefined }, ["entry"]]);
});
