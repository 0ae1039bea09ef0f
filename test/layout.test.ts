// Biome rejects import cycles. These tests enforce the order of the layers and the privileges of each.
import { globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";

/** A layer may import only from the layers after it. */
const LAYERS = `cli app channels/dashboard channels/telegram channels/github commands
  workflows/verify workflows/close workflows/sweep workflows/triage workflows/release workflows/pull-request workflows/fix workflows/lessons
  coding approvals backlog/sync backlog/search backlog engine agent sandbox github git queue storage config markdown lib`.split(
  /\s+/,
);

const sources = globSync("**/*.ts", { cwd: "src" }).map((path) => ({
  path,
  text: readFileSync(join("src", path), "utf8"),
}));

const getLayerIndex = (path: string) => LAYERS.findIndex((layer) => path.startsWith(`${layer}/`));

function listUpwardImports({ path, text }) {
  return [...text.matchAll(/(?:from|import)\s*\(?\s*"(\.[^"]+)"/g)]
    .map(([, specifier]) => join(dirname(path), specifier))
    .filter((target) => getLayerIndex(target) < getLayerIndex(path))
    .map((target) => `${path} -> ${target}`);
}

function listLayersMatching(pattern: RegExp) {
  const matches = sources.filter(({ text }) => pattern.test(text));
  return [...new Set(matches.map(({ path }) => LAYERS[getLayerIndex(path)]))].sort();
}

it("puts every file in a layer, and no import points up or out of src", () => {
  expect(sources.filter(({ path }) => getLayerIndex(path) < 0).map(({ path }) => path)).toEqual([]);
  expect(sources.flatMap(listUpwardImports)).toEqual([]);
});

it.each(['import { a } from "../approvals/a.ts";', 'await import("../cli/a.ts")', 'export * from "../../test/a.ts";'])(
  "detects %s in engine/",
  (text) => expect(listUpwardImports({ path: "engine/x.ts", text })).toHaveLength(1),
);

it("restricts unguarded access, tokens that write contents, and git pushes to the approval gate", () => {
  expect(listLayersMatching(/[gG]uarded: false|GATE_ACCESS|contents: "write"|git\/push\.ts/)).toEqual(["approvals"]);
});

it("restricts branding a string as SafeMarkdown to the escaping functions", () => {
  expect(listLayersMatching(/assumeSafe|as SafeMarkdown/)).toEqual(["lib", "markdown"]);
});
