// Prepares a fresh clone for the demo and the benchmarks, and for the test suite that the first argument names.
import { installCodex } from "./codex.ts";
import { BUBBLEWRAP, installNpmPackages, installPrograms, REDIS } from "./install.ts";
import { installLocalModel } from "./local-model/install.ts";

const SUITE_INSTALLERS = {
  // The tests run these programs inside the sandbox.
  tests: () => installPrograms({ curl: "curl", "pytest-3": "python3-pytest" }),
  browser: () => installPrograms({ chromium: "chromium" }),
  codex: installCodex,
  model: installLocalModel,
};

installNpmPackages();
installPrograms({ ...REDIS, ...BUBBLEWRAP });
if (import.meta.main) SUITE_INSTALLERS[process.argv[2]]?.();
