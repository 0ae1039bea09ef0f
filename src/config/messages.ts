import { formatBulletList, formatCount } from "../lib/format.ts";
import { joinMarkdown, markdown, type SafeMarkdown } from "../lib/safe-markdown.ts";
import { formatCode } from "../markdown/sanitize.ts";

export const formatInvalidSettings = (path: string, errors: readonly SafeMarkdown[]) =>
  joinMarkdown([markdown`${formatCode(path)} is invalid:`, formatBulletList(errors)]);

export const formatAmbiguousSettings = (paths: readonly string[]) =>
  markdown`Several settings files exist: ${joinMarkdown(
    paths.map((path) => formatCode(path)),
    ", ",
  )}. Keep only one.`;

export const formatBaseMissing = (fileName: string, reference: string) =>
  markdown`${formatCode(fileName)} extends ${formatCode(reference)}, but Claw cannot read that file. Check that it exists. A private repository needs the App installed, and only the owner's \`.github\` repository can be private if this one is public.`;

export const formatExtendsTooDeep = (fileName: string, maxFileCount: number) =>
  markdown`\`_extends\` forms a cycle or a chain of more than ${maxFileCount} files at ${formatCode(fileName)}.`;

export const SUPERVISED_CODEX = markdown`\`engine: codex\` cannot be \`supervised\`, because Codex runs its commands itself. Remove one of the two settings.`;

export const NOT_UTF8 = markdown`The file is UTF-16 or binary. Save it as UTF-8.`;

export const formatYamlTooLong = (maxLength: number) =>
  markdown`The YAML is longer than ${formatCount(maxLength, "character")}.`;

export const formatAliasExpansionLimit = (maxCount: number) =>
  markdown`The YAML expands its aliases more than ${maxCount} times.`;

/** `reason` is one of the sentence fragments below, or an escaped parser error. */
export const formatSyntaxError = (lineNumber: number, reason: SafeMarkdown) => markdown`Line ${lineNumber}: ${reason}.`;

export const FENCED_YAML = markdown`remove the Markdown fence around the YAML`;
export const MULTIPLE_DOCUMENTS = markdown`a second \`---\` starts another document`;
export const UNQUOTED_ALIAS = markdown`YAML reads a value that starts with \`*\` as an alias. Put it in quotes`;
export const UNQUOTED_TAG = markdown`YAML reads a value that starts with \`!\` as a tag. Put it in quotes`;
export const RECURSIVE_ALIAS = markdown`an alias contains itself`;

export const formatUnquotedItemRef = (ref: string) =>
  markdown`YAML reads an unquoted ${formatCode(ref)} as a comment. Quote it: ${formatCode(`"${ref}"`)}`;

export const formatTooDeep = (maxDepth: number) => markdown`nested more than ${maxDepth} levels deep`;
export const formatTooManyEntries = (maxCount: number) => markdown`more than ${formatCount(maxCount, "entry")}`;
export const formatTooManyAliases = (maxCount: number) => markdown`more than ${maxCount} aliases`;
