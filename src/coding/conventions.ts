import { readDefaultBranch } from "../github/contents.ts";
import { joinMarkdown, type SafeMarkdown } from "../lib/safe-markdown.ts";
import { redactSecrets } from "../lib/secrets.ts";
import { sanitizeModelMarkdown } from "../markdown/sanitize.ts";
import { extractVisibleText } from "../markdown/visible-text.ts";
import type { CodingContext } from "./context.ts";
import { readTextFile } from "./project/project.ts";

const SAMPLED_COMMIT_COUNT = 30;
const MIN_SAMPLED_COMMITS = 3;
/** The share of recent commits that makes a style the project's convention. */
const MIN_CONVENTION_SHARE = 0.7;
const MAX_TEMPLATE_LENGTH = 6_000;
/** The limit of commitlint's conventional configuration for the subject and for each line of the body. */
const MAX_COMMIT_LINE_LENGTH = 100;

const CONVENTIONAL_SUBJECT = /^(?:build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test)(?:\([^)]+\))?!?: \S/;
const CONVENTIONAL_CONFIG_PATH = /^(?:\.commitlintrc(?:\.\w+)?|commitlint\.config\.\w+|\.github\/semantic\.ya?ml)$/;
const CONVENTIONAL_CHECK = /commitlint|semantic-pull-request|conventional[- ]?commits/i;
const SIGN_OFF_TRAILER = /^Signed-off-by: /im;
const SIGN_OFF_CONFIG_PATH = /^(?:\.github\/dco\.ya?ml|DCO(?:\.\w+)?)$/;
const SIGN_OFF_CHECK = /\bdco\b|Signed-off-by|Developer Certificate of Origin|commit (?:-s|--signoff)\b/i;
const POLICY_PATH = /^(?:\.github\/workflows\/[^/]+\.ya?ml|(?:\.github\/|docs\/)?CONTRIBUTING(?:\.\w+)?)$/i;
const TEMPLATE_PATH = /^(?:\.github\/|docs\/)?pull_request_template(?:\.md|\.txt)?$/i;
const HEADING = /^#{1,6} +(.+)/;

/** What a project expects of commits and pull requests. */
export interface Conventions {
  usesConventionalCommits: boolean;
  requiresSignOff: boolean;
  pullRequestTemplate: string | undefined;
}

/** Returns a commit of the default branch, the only trusted source of instructions. */
export async function resolveTrustedCommit({ run, mirror, base }: CodingContext): Promise<string> {
  return base.isDefaultBranch ? base.commit : mirror.fetchBranch(await readDefaultBranch(run.client));
}

/** Infers the conventions from the configuration, workflows, guide and recent history of `commit`. */
export async function readConventions({ mirror }: CodingContext, commit: string): Promise<Conventions> {
  await mirror.fetchCommit(commit);
  const paths = await mirror.listFiles(commit);
  const policies = await Promise.all(
    paths.filter((path) => POLICY_PATH.test(path)).map((path) => readTextFile(mirror, commit, path)),
  );
  // Bots follow their own conventions.
  const messages = (await mirror.listCommits(commit, { limit: SAMPLED_COMMIT_COUNT }))
    .filter(({ parents, author }) => parents.length <= 1 && !author.name.endsWith("[bot]"))
    .map(({ message }) => message);
  const isConvention = (configPath: RegExp, check: RegExp, style: RegExp) =>
    paths.some((path) => configPath.test(path)) ||
    policies.some((text) => check.test(text ?? "")) ||
    (messages.length >= MIN_SAMPLED_COMMITS &&
      messages.filter((message) => style.test(message)).length >= messages.length * MIN_CONVENTION_SHARE);

  const templatePath = paths.find((path) => TEMPLATE_PATH.test(path));
  return {
    usesConventionalCommits: isConvention(CONVENTIONAL_CONFIG_PATH, CONVENTIONAL_CHECK, CONVENTIONAL_SUBJECT),
    requiresSignOff: isConvention(SIGN_OFF_CONFIG_PATH, SIGN_OFF_CHECK, SIGN_OFF_TRAILER),
    pullRequestTemplate:
      templatePath && (await readTextFile(mirror, commit, templatePath))?.slice(0, MAX_TEMPLATE_LENGTH),
  };
}

/** Tells the implementer how to write its title and summary. */
export function buildConventionPrompts({ usesConventionalCommits, pullRequestTemplate }: Conventions): string[] {
  return [
    ...(usesConventionalCommits
      ? [
          "The repository uses Conventional Commits, so write the title as `type(scope): description`. The scope is optional.",
        ]
      : []),
    ...(pullRequestTemplate
      ? [
          `# The maintainers' pull request template\n\nWrite your summary in this form, with its headings. Tick a box only for what you did, and none that is a person's declaration or consent.\n\n${redactSecrets(pullRequestTemplate)}`,
        ]
      : []),
  ];
}

/** Gives `title` the prefix `defaultType` if the project requires a type and the title has none. */
export function formatTitle(
  { usesConventionalCommits }: Conventions,
  title: string,
  defaultType: "fix" | "chore",
): string {
  if (!usesConventionalCommits || CONVENTIONAL_SUBJECT.test(title)) return title;
  const description = title
    .replace(/^Fix(?:es|ed)?:? /, "")
    .replace(/^\p{Lu}(?=\p{Ll})/u, (letter) => letter.toLowerCase());
  return [...`${defaultType}: ${description}`]
    .slice(0, MAX_COMMIT_LINE_LENGTH)
    .join("")
    .replace(/[. ]+$/, "");
}

/** Wraps the lines of `summary` at spaces if the project limits their length. */
export function wrapCommitBody({ usesConventionalCommits }: Conventions, summary: string): string {
  // The margin is for the characters that `sanitizeCommitMessage` adds.
  const longLine = new RegExp(`(.{1,${MAX_COMMIT_LINE_LENGTH - 20}})(?: +|$)`, "gm");
  return usesConventionalCommits
    ? summary.replace(longLine, (match, line: string) => (match === line ? line : `${line}\n`))
    : summary;
}

/** Adds the sections of the template that `summary` lacks. A summary with none of its headings fills the first. */
export function fillTemplate({ pullRequestTemplate = "" }: Conventions, summary: SafeMarkdown): SafeMarkdown {
  const sections = extractVisibleText(pullRequestTemplate)
    .split(/^(?=#{1,6} )/m)
    .filter((section) => section.trim());
  const getMarker = (section: string) =>
    HEADING.exec(section)?.[1] ??
    section
      .trim()
      .replace(/^[-*] \[.\] /, "")
      .slice(0, 30);
  const missingSections = sections.filter((section) => !summary.includes(getMarker(section).trim()));
  const formatSections = (parts: string[]) =>
    parts.length > 0 && sanitizeModelMarkdown(parts.join("\n\n"), MAX_TEMPLATE_LENGTH);
  const [firstSection = "", ...otherSections] = missingSections;
  const [heading] = HEADING.exec(firstSection) ?? [];
  if (!heading || missingSections.length < sections.length)
    return joinMarkdown([summary, formatSections(missingSections)]);
  return joinMarkdown([
    formatSections([heading]),
    summary,
    formatSections([firstSection.slice(heading.length), ...otherSections]),
  ]);
}
