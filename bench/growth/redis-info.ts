export const BYTES_PER_MB = 1e6;

/** Returns a numeric field of Redis's INFO. */
export const readInfoField = async (redis, name: string): Promise<number> =>
  Number(new RegExp(`^${name}:(\\d+)`, "m").exec(await redis.info())[1]);
