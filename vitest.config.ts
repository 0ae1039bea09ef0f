import { existsSync, statfsSync } from "node:fs";
import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

// Test workers inherit this, and share the cache that `src/cli/main.ts` enables.
process.env.NODE_COMPILE_CACHE = `${import.meta.dirname}/node_modules/.cache/node-compile`;

const MEMORY_DIRECTORY = "/dev/shm";
const MIN_MEMORY_DIRECTORY_BYTES = 8 * 1024 ** 3;

// The tests create and delete thousands of repositories and sandboxes, which is faster on a memory file system.
if (existsSync(MEMORY_DIRECTORY)) {
  const { bavail, bsize } = statfsSync(MEMORY_DIRECTORY);
  if (bavail * bsize >= MIN_MEMORY_DIRECTORY_BYTES) process.env.TMPDIR ??= MEMORY_DIRECTORY;
}

/** Suites that need more than Node, selected with `--mode`. Each has an npm script that installs its requirements. */
const OPTIONAL_SUITES = {
  "browser-tests": { include: ["test/**/*.browser.ts"] },
  codex: { include: ["test/coding/codex/*.real.ts"] },
  model: { include: ["test/agent/*.real.ts"], testTimeout: 1_800_000, reporters: ["verbose"] },
  package: { include: ["test/package/*.real.ts"], testTimeout: 900_000 },
};

/** Files that run sandboxes or Claw processes. They take the longest, although some of them are small. */
const SLOW_FILES = /\/test\/(faults|sandbox|coding|storage\/formats|workflows\/(fix|pull-request|verify|spec))/;

/** Starts the slow files first, so that the fast ones keep every core busy at the end. */
class SlowFirstSequencer extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const getRank = ({ moduleId }: TestSpecification) => (SLOW_FILES.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).toSorted((left, right) => getRank(left) - getRank(right));
  }
}

export default defineConfig(({ mode }) => ({
  test: {
    include: ["test/**/*.test.ts"],
    // Conversation tests wait on real processes, which are slow on a loaded machine.
    testTimeout: 90_000,
    hookTimeout: 90_000,
    expect: { poll: { timeout: 30_000, interval: 20 } },
    // Importing the SDKs again for each file would take longer than the tests do.
    isolate: false,
    // Node runs the TypeScript itself, as it does in a checkout, which is faster than Vite's module runner.
    experimental: { viteModuleRunner: false, nodeLoader: false },
    // One more than the cores, because a worker often waits for a timer. Each worker repeats the imports and JIT work.
    maxWorkers: Math.min(availableParallelism() + 1, 6),
    sequence: { sequencer: SlowFirstSequencer },
    ...OPTIONAL_SUITES[mode],
  },
}));
