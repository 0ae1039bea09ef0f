import { LRUCache } from "lru-cache";
import { UserError } from "../lib/user-error.ts";
import * as messages from "./messages.ts";
import { parseSettings, SETTINGS_PATH, type Settings, validateSettings } from "./settings.ts";
import { parseYaml } from "./yaml.ts";

export const SETTINGS_PATHS = [SETTINGS_PATH, ".github/claw.yaml"];

export interface SettingsFile {
  /** The path, prefixed with `repoName` if that is set. It appears in error messages. */
  name: string;
  text: string;
  /** Set for a file of another repository. */
  repoName?: string;
}

export function assertSingleSettingsFile(existingPaths: string[]): void {
  if (existingPaths.length > 1) throw new UserError(messages.formatAmbiguousSettings(existingPaths));
}

type YamlMap = Record<string, unknown>;

/** Keyed by the files' text. Callers read the files each time, so that a change takes effect immediately. */
const settingsCache = new LRUCache<string, Settings, SettingsFile[]>({
  max: 100,
  memoMethod: (_key, _previous, { context: files }) => mergeFiles(files),
});

/** Parses `files`, in which each overrides those after it. Throws a `UserError` that names an invalid file. */
export const parseSettingsFiles = (files: SettingsFile[]): Settings =>
  settingsCache.memo(JSON.stringify(files), { context: files });

export const parseSettingsFile = (file: SettingsFile): Settings => parseSettingsFiles([file]);

function mergeFiles(files: SettingsFile[]): Settings {
  const maps = files.map(({ name, text, repoName }) => {
    parseSettings(text, name);
    const map = (parseYaml(text) ?? {}) as YamlMap;
    // `inbox` is an issue number, which means nothing in another repository.
    return repoName ? { ...map, inbox: undefined } : map;
  });
  return validateSettings(maps.reduceRight(mergeMaps, {}), files[0]?.name);
}

const isMap = (value: unknown): value is YamlMap =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Merges maps key by key. A list replaces the base's list, so that a repository can narrow an allowlist. */
function mergeMaps(base: YamlMap, overrides: YamlMap): YamlMap {
  const entries = Object.entries(overrides).map(([key, value]) => {
    const baseValue = base[key];
    return [key, isMap(baseValue) && isMap(value) ? mergeMaps(baseValue, value) : value];
  });
  return { ...base, ...Object.fromEntries(entries) };
}
