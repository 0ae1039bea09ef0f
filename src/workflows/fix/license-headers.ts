import type { FileDiff } from "../../git/diff.ts";
import { type AttributedFinding, createMajorFinding } from "./findings.ts";
import * as messages from "./messages.ts";

/** Allows for a shebang, an encoding line and a copyright notice above the tag. */
const MAX_HEADER_LINES = 20;
const SOURCE_FILE =
  /\.(?:[cm]?[jt]sx?|pyi?|go|rs|[ch](?:c|pp|xx)?|cs|java|kts?|scala|swift|rb|php|lua|(?:ba)?sh|s?css|sql)$/;
const SPDX_TAG = /SPDX-License-Identifier:(.*?)(?:\*\/|$)/;

function hasLicenseHeader({ patch }: FileDiff, license: string): boolean {
  const lines = patch.slice(patch.indexOf("\n@@") + 1).split(/\r?\n/, MAX_HEADER_LINES + 1);
  return lines.some((line) => SPDX_TAG.exec(line)?.[1]?.trim() === license);
}

/** Returns a finding for each added source file that does not declare `license`. */
export function findMissingLicenseHeaders(
  files: readonly FileDiff[],
  license: string | undefined,
): AttributedFinding[] {
  if (!license) return [];
  const explanation = messages.formatLicenseHeaderRequirement(license);
  // A title identifies a finding across the stored rounds of a review, so it must not change.
  const title = "No licence header";
  return files
    .filter(({ status, mode, additions }) => status === "added" && mode.startsWith("100") && additions > 0)
    .filter((file) => SOURCE_FILE.test(file.path) && !hasLicenseHeader(file, license))
    .map(({ path }) => createMajorFinding({ path, line: 1, title, explanation, by: "licence check" }));
}
