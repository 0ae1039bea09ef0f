// Cgroups and disk quotas need privileges, so total memory and disk usage are limited by sampling them.
import { statfsSync } from "node:fs";
import { readdir, readFile, stat } from "node:fs/promises";
import { totalmem } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";

const GIB = 1024 ** 3;
const SAMPLE_INTERVAL_MS = 200;
/** Commands must leave this much of the file system free, or a tenth of it if that is less. */
const MIN_FREE_BYTES = GIB;

export interface ResourceLimits {
  /** For all processes of one sandbox. */
  memoryBytes: number;
  /** For all files of one sandbox. */
  diskBytes: number;
}

export type LimitViolation = "memory" | "disk" | "hostDisk";

export const DEFAULT_LIMITS: ResourceLimits = {
  memoryBytes: Math.min(8 * GIB, totalmem() / 2, (process.constrainedMemory() || Infinity) / 2),
  diskBytes: 20 * GIB,
};

export interface MonitoredSandbox {
  /** Any path on the file system that holds the sandbox's files. */
  directory: string;
  /** Returns the host pid of the init process of each running command. */
  listInitPids(): number[];
  measureDiskBytes(): Promise<number>;
}

/** Sums the `fields` of a /proc file, which are in KiB. Returns `undefined` if the file cannot be read. */
async function sumProcFields(path: string, fields: RegExp): Promise<number | undefined> {
  const text = await readFile(path, "latin1").catch(() => undefined);
  return text?.matchAll(fields).reduce((sum, [, kibibytes]) => sum + Number(kibibytes) * 1024, 0);
}

/** Returns the /proc directory of each process in the PID namespace of `initPid`. */
async function listProcessDirectories(initPid: number): Promise<string[]> {
  const procDirectory = `/proc/${initPid}/root/proc`;
  try {
    // Until bubblewrap has changed its root, this path is the host's /proc.
    if ((await stat(procDirectory)).dev === (await stat("/proc")).dev) return [];
    return (await readdir(procDirectory)).filter((name) => /^\d+$/.test(name)).map((pid) => `${procDirectory}/${pid}`);
  } catch {
    // The command has exited.
    return [];
  }
}

/** Counts anonymous, shared and swapped memory. The kernel can reclaim file pages. */
async function exceedsMemoryLimit(initPids: number[], limitBytes: number): Promise<boolean> {
  const directories = (await Promise.all(initPids.map(listProcessDirectories))).flat();
  const residentBytes = new Map<string, number>();
  for (const directory of directories) {
    const bytes = await sumProcFields(`${directory}/status`, /^(?:RssAnon|RssShmem|VmSwap):\s*(\d+)/gm);
    residentBytes.set(directory, bytes ?? 0);
  }
  if (residentBytes.values().reduce((sum, bytes) => sum + bytes, 0) <= limitBytes) return false;
  // RSS counts a page once for each forked process that shares it. PSS does not, but is slower to read.
  let totalBytes = 0;
  for (const [directory, bytes] of residentBytes) {
    const fields = /^(?:Pss_Anon|Pss_Shmem|SwapPss):\s*(\d+)/gm;
    totalBytes += (await sumProcFields(`${directory}/smaps_rollup`, fields)) ?? bytes;
  }
  return totalBytes > limitBytes;
}

/** Detects when one sandbox exceeds its limits, or is about to fill the host's disk. */
export class ResourceMonitor {
  readonly #sandbox: MonitoredSandbox;
  readonly #limits: ResourceLimits;
  #freeBytes: number;
  /** The last measured disk usage, plus every decrease of free space since. Measuring traverses all files. */
  #maxDiskBytes = 0;
  #diskMeasurement: Promise<void> | undefined;
  #exceedsDiskLimit = false;

  constructor(sandbox: MonitoredSandbox, limits: ResourceLimits) {
    this.#sandbox = sandbox;
    this.#limits = limits;
    this.#freeBytes = this.#readFileSystem().freeBytes;
  }

  /** Samples until `command` settles, and resolves as soon as it finds a violation. */
  async watchCommand(command: Promise<unknown>): Promise<LimitViolation | undefined> {
    const freeBytesAtStart = this.#readFileSystem().freeBytes;
    const hasExited = Promise.allSettled([command]).then(() => true);
    for (;;) {
      const isLastSample = await Promise.race([hasExited, sleep(SAMPLE_INTERVAL_MS, false, { ref: false })]);
      const { freeBytes, minFreeBytes } = this.#readFileSystem();
      if (freeBytes < Math.min(minFreeBytes, freeBytesAtStart)) return "hostDisk";
      this.#updateDiskUsage(freeBytes);
      if (isLastSample) await this.#diskMeasurement;
      if (this.#exceedsDiskLimit) return "disk";
      if (isLastSample) return undefined;
      if (await exceedsMemoryLimit(this.#sandbox.listInitPids(), this.#limits.memoryBytes)) return "memory";
    }
  }

  /** Measures in the background, so that the other limits are still sampled. */
  #updateDiskUsage(freeBytes: number): void {
    this.#maxDiskBytes += Math.max(0, this.#freeBytes - freeBytes);
    this.#freeBytes = freeBytes;
    if (this.#maxDiskBytes <= this.#limits.diskBytes || this.#diskMeasurement) return;
    this.#maxDiskBytes = 0;
    this.#diskMeasurement = this.#sandbox.measureDiskBytes().then((diskBytes) => {
      this.#maxDiskBytes += diskBytes;
      this.#exceedsDiskLimit = diskBytes > this.#limits.diskBytes;
      this.#diskMeasurement = undefined;
    });
  }

  #readFileSystem(): { freeBytes: number; minFreeBytes: number } {
    const { bavail, blocks, bsize } = statfsSync(this.#sandbox.directory);
    return { freeBytes: bavail * bsize, minFreeBytes: Math.min(MIN_FREE_BYTES, (blocks * bsize) / 10) };
  }
}
