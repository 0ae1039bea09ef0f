import type { Tag } from "../../github/releases.ts";
import { UserError } from "../../lib/user-error.ts";
import * as messages from "./messages.ts";

/** Semantic, calendar and Python versions: `1.2.0-rc.1`, `2027.1`, `3.0b2`. */
const VERSION_PATTERN = /^v?\d+\.\d[a-z\d]*(?:[-.+][a-z\d]+)*$/i;
const PRERELEASE_PATTERN = /^[\d.]+(?:-|\.?(?:a|b|rc|dev))/i;
const MAX_VERSION_LENGTH = 32;

export const isVersion = (word: string): boolean =>
  word.length <= MAX_VERSION_LENGTH && VERSION_PATTERN.test(word) && !word.endsWith(".lock");

export function requireVersion(word: string | undefined): string {
  if (word && isVersion(word)) return word;
  throw new UserError(messages.formatInvalidVersion(word));
}

/** The tag has a `v` prefix if `requestedVersion` or `previousTag` has one, or if there is no previous tag. */
export function resolveReleaseName(requestedVersion: string, previousTag: Tag | undefined) {
  const version = requestedVersion.replace(/^v/i, "");
  const hasPrefix = version !== requestedVersion || (previousTag?.name.startsWith("v") ?? true);
  return { version, tag: hasPrefix ? `v${version}` : version, prerelease: PRERELEASE_PATTERN.test(version) };
}
