import { addToTimeline } from "./events.ts";

const REFERENCE_SOURCE = String.raw`(?:(?<![\w/])([\w.-]+/[\w.-]+)#|(?<![\w&])#|\bGH-|https?://[^\s/]+/([\w.-]+/[\w.-]+)/(?:issues|pull)/)(\d+)\b`;
const MENTION_PATTERN = new RegExp(REFERENCE_SOURCE, "gi");
const CLOSING_PATTERN = new RegExp(
  String.raw`\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+${REFERENCE_SOURCE}`,
  "gi",
);

const stripCodeSpans = (markdown: string | null) => (markdown ?? "").replace(/(`+).*?\1/gs, " ");

function listReferencedItems(repo, text: string, pattern: RegExp) {
  const items = [...text.matchAll(pattern)].map(([, shortName, urlName, number]) => {
    const name = shortName ?? urlName;
    return (name ? repo.github.findRepo(name) : repo)?.items.get(Number(number));
  });
  return [...new Set(items)].filter((item) => item && !item.isRemoved);
}

/** A commit message is not Markdown, so closing keywords also apply inside backticks. */
export const listItemsClosedByMessage = (repo, message: string) => listReferencedItems(repo, message, CLOSING_PATTERN);

/** Only a pull request into the default branch closes issues. */
export function listIssuesClosedByPullRequest(pull) {
  if (pull.kind !== "PullRequest" || pull.baseRefName !== pull.repo.defaultBranch) return [];
  return listReferencedItems(pull.repo, stripCodeSpans(pull.body), CLOSING_PATTERN).filter(
    (item) => item.kind === "Issue",
  );
}

export function listClosingPullRequests(issue) {
  const sources = issue.timeline.filter((event) => event.kind === "CrossReferencedEvent").map((event) => event.source);
  return sources.filter((source) => listIssuesClosedByPullRequest(source).includes(issue));
}

/** Adds a cross-reference event from `source` to each item that `body` mentions. */
export function linkMentions(source, { body, author }, createdAt?: string) {
  if (!body || !/#\d|GH-\d|\/(issues|pull)\/\d/i.test(body)) return;
  for (const target of listReferencedItems(source.repo, stripCodeSpans(body), MENTION_PATTERN)) {
    if (target === source || target.timeline.some((event) => event.source === source)) continue;
    addToTimeline(target, "CrossReferencedEvent", author, {
      source,
      target,
      createdAt,
      isCrossRepository: source.repo !== target.repo,
    });
  }
}
