// Loaded into each measured process. On SIGUSR2 it logs the process's CPU time, and with --expose-gc its live memory.
import { writeFileSync } from "node:fs";
import { Session } from "node:inspector/promises";
import { isMainThread } from "node:worker_threads";

const profileDirectory = process.env.CLAW_BENCH_PROFILES;
let session;
let profileCount = 0;

/** Saves the CPU profile since the previous SIGUSR2 and starts a new one. */
async function rotateProfile() {
  if (session) {
    const { profile } = await session.post("Profiler.stop");
    writeFileSync(`${profileDirectory}/${process.pid}-${++profileCount}.cpuprofile`, JSON.stringify(profile));
  } else {
    session = new Session();
    session.connect();
    await session.post("Profiler.enable");
  }
  await session.post("Profiler.start");
}

if (isMainThread) {
  process.on("SIGUSR2", async () => {
    const { user, system } = process.cpuUsage();
    if (profileDirectory) await rotateProfile();
    globalThis.gc?.();
    const { heapUsed, external, rss } = process.memoryUsage();
    console.error(JSON.stringify({ probe: { cpuMs: (user + system) / 1000, liveBytes: heapUsed + external, rss } }));
  });
}
