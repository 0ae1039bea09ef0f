import { readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { expect, it } from "vitest";
import { LISTENERS } from "../../src/app/probot.ts";
import * as backlogListeners from "../../src/channels/github/listeners/backlog.ts";
import * as ciListeners from "../../src/channels/github/listeners/ci-failure.ts";
import * as commandListeners from "../../src/channels/github/listeners/commands.ts";
import * as installationListeners from "../../src/channels/github/listeners/installation.ts";
import * as objectionListeners from "../../src/channels/github/listeners/objections.ts";
import * as pullRequestListeners from "../../src/channels/github/listeners/pull-requests.ts";
import * as settingsListeners from "../../src/channels/github/listeners/settings-validation.ts";

const RUNTIME_IMPORT = /^(?:import|export) (?!type )(?:[^;"]* from )?"([^"]+)";/gm;

/** The packages that loading `entryPath` imports statically, directly or through other modules. */
function listImportedPackages(entryPath: string): Set<string> {
  const packages = new Set<string>();
  const modulePaths = new Set([resolve(entryPath)]);
  for (const path of modulePaths) {
    for (const [, specifier] of readFileSync(path, "utf8").matchAll(RUNTIME_IMPORT)) {
      if (specifier.startsWith(".")) modulePaths.add(resolve(dirname(path), specifier));
      else packages.add(specifier);
    }
  }
  return packages;
}

it.each([
  ["grammy", "src/channels/telegram/bot.ts"],
  ["prom-client", "src/channels/dashboard/metrics.ts"],
  ["highlight.js/lib/common", "src/channels/dashboard/routes.ts"],
])("loads %s only with %s", (packageName, modulePath) => {
  expect(listImportedPackages("src/app/server.ts")).not.toContain(packageName);
  expect(listImportedPackages(modulePath)).toContain(packageName);
});

it("gives the workers every listener", () => {
  const listeners = [
    backlogListeners,
    ciListeners,
    commandListeners,
    installationListeners,
    objectionListeners,
    pullRequestListeners,
    settingsListeners,
  ]
    .flatMap((module) => Object.entries(module))
    .filter(([name]) => name.endsWith("Listener"))
    .map(([, listener]) => listener);
  expect(new Set(LISTENERS)).toEqual(new Set(listeners));
});
