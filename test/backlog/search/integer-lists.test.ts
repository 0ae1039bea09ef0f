import * as fc from "fast-check";
import { expect, test } from "vitest";
import { IntegerLists } from "../../../src/backlog/search/index/integer-lists.ts";

test("matches ordinary arrays under any sequence of pushes and removals", async () => {
  const steps = fc.array(fc.tuple(fc.nat(3), fc.nat(1000), fc.nat(2)), { size: "large" });
  const property = fc.property(steps, (changes) => {
    const lists = new IntegerLists();
    const arrays: number[][] = [[], [], [], []];
    for (const [id, value, operation] of changes) {
      if (operation > 0 || arrays[id].length === 0) {
        lists.push(id, value);
        arrays[id].push(value);
      } else {
        lists.removeAt(id, value % arrays[id].length);
        arrays[id].splice(value % arrays[id].length, 1);
      }
    }
    expect(arrays.map((_, id) => [...lists.get(id)])).toEqual(arrays);
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});
