import { createHash } from "node:crypto";
import type { Redis } from "ioredis";
import type { z } from "zod";

/** Returns a function that runs `source` atomically in Redis and validates the reply with `replySchema`. */
export function defineLuaScript<Reply>(replySchema: z.ZodType<Reply>, source: string) {
  const sha = createHash("sha1").update(source).digest("hex");
  return async (redis: Redis, keys: string[], args: (string | number)[] = []): Promise<Reply> => {
    const reply = await redis.evalsha(sha, keys.length, ...keys, ...args).catch((error: Error) => {
      if (!error.message.startsWith("NOSCRIPT")) throw error;
      return redis.eval(source, keys.length, ...keys, ...args);
    });
    return replySchema.parse(reply);
  };
}

/** Lua that sets `now` to Redis's time in milliseconds, so that clock skew between machines has no effect. */
export const LUA_NOW = `local time = redis.call("TIME")
  local now = time[1] * 1000 + math.floor(time[2] / 1000)`;
