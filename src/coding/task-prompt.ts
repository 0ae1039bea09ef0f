import { wrapUntrustedText } from "../agent/prompts.ts";
import { redactSecrets } from "../lib/secrets.ts";
import { truncateMiddle } from "../markdown/truncate.ts";
import { extractVisibleText } from "../markdown/visible-text.ts";
import type { CodingContext } from "./context.ts";
import { buildConventionPrompts, readConventions, resolveTrustedCommit } from "./conventions.ts";
import { retrieveLessons } from "./lessons/retrieval.ts";
import { readProject, readTextFile } from "./project/project.ts";
import type { CodingRequest } from "./request.ts";

const DEFAULT_REQUEST_TEXT = "Resolve the issue below.";
const MAX_GUIDE_LENGTH = 16_000;
const MAX_LISTED_ENTRIES = 80;
/** Candidate paths for each guide. The first that exists is used, as on GitHub. */
const GUIDE_PATHS = [["AGENTS.md"], [".github/CONTRIBUTING.md", "CONTRIBUTING.md", "docs/CONTRIBUTING.md"]];

/** Builds an agent's first message for a task that starts from a branch. */
export async function buildTaskPrompt(context: CodingContext, request: CodingRequest): Promise<string> {
  const requestPrompt = buildRequestPrompt(request, context.run.record.origin.actor);
  const trustedCommit = await resolveTrustedCommit(context);
  return [
    requestPrompt,
    await buildRepositoryPrompt(context, trustedCommit),
    ...buildConventionPrompts(await readConventions(context, trustedCommit)),
    ...(await retrieveLessons(context, requestPrompt)),
  ].join("\n\n");
}

/** Builds the first section of an agent's first message. */
export function buildRequestPrompt({ text, item }: CodingRequest, actor: string): string {
  const sections = [`# Request from ${actor}, a maintainer`, text || DEFAULT_REQUEST_TEXT];
  if (item) {
    const { pin: snapshot, conversation } = item;
    sections.push(`# The thread, #${snapshot.number}`, wrapUntrustedText(`#${snapshot.number}`, conversation));
  }
  return sections.join("\n\n");
}

/** Describes the layout, commands and guides. Guides are read from `trustedCommit`, which is on the default branch. */
export async function buildRepositoryPrompt(context: CodingContext, trustedCommit: string): Promise<string> {
  const { run, mirror, base } = context;
  await Promise.all([mirror.fetchCommit(base.commit), mirror.fetchCommit(trustedCommit)]);
  const commands = Object.entries((await readProject(context)).commands);
  return [
    `# The repository, ${run.record.repoName}`,
    wrapUntrustedText("root directory", formatRootEntries(await mirror.listFiles(base.commit))),
    commands.map(([name, command]) => `${name} command: ${command ?? "none"}`).join("\n"),
    ...(await readGuides(context, trustedCommit)),
  ].join("\n\n");
}

function formatRootEntries(paths: string[]): string {
  const entries = [...new Set(paths.map((path) => path.replace(/\/.*/s, "/")))];
  return [...entries.slice(0, MAX_LISTED_ENTRIES), ...(entries.length > MAX_LISTED_ENTRIES ? ["…"] : [])].join("  ");
}

async function readGuides({ mirror }: CodingContext, commit: string): Promise<string[]> {
  const paths = await mirror.listFiles(commit);
  const guides = [];
  for (const candidates of GUIDE_PATHS) {
    const [path] = candidates.flatMap((candidate) =>
      paths.filter((other) => other.toLowerCase() === candidate.toLowerCase()),
    );
    const text = path && (await readTextFile(mirror, commit, path));
    if (text)
      guides.push(
        `# The maintainers' ${path}\n\n${truncateMiddle(redactSecrets(extractVisibleText(text)), MAX_GUIDE_LENGTH)}`,
      );
  }
  return guides;
}
