// Parses the ways in which maintainers mark an item as a duplicate.

/** Only this prefix of a comment is parsed, which bounds the time for any input. */
const MAX_PARSED_LENGTH = 4000;
const MAINTAINER_ASSOCIATIONS = new Set(["OWNER", "MEMBER", "COLLABORATOR"]);

/** Code blocks, HTML comments, block quotes and code spans are not the author's own statement. */
const QUOTED_TEXT_PATTERN = /(```|~~~)[\s\S]*?(?:\1|$)|<!--[\s\S]*?(?:-->|$)|(?<![^\n]) {0,3}>.*|`[^`\n]*`/g;
const SENTENCE_BOUNDARY_PATTERN = /(?<=[.!?;])\s|\n|\b(?:but|so)\b/i;
const REPOSITORY = String.raw`[\w.-]{1,100}/[\w.-]{1,100}`;
const MARK_PATTERN = new RegExp(
  String.raw`(?<![a-z])(?:dup(?:ed?|licate[sd]?)?|duplicate (?:issue|report|bug|pr))[*_]{0,2}(?: (?:of|with|to|by))?(?: (?:issue|pr))?[\s:*_(<]{1,4}` +
    String.raw`(?:\[[^\]]{0,200}\]\()?` +
    String.raw`(?:https?://[^\s/]{1,100}/(?<urlRepo>${REPOSITORY})/(?:issues|pull)/|(?<repo>${REPOSITORY})?#|GH-)` +
    String.raw`(?<number>[1-9]\d{0,8})(?![\da-z])`,
  "i",
);
/** In the text before a mark: a negation, a doubt, or another item as the subject ("#5 is a duplicate of #3"). */
const NON_ASSERTION_PATTERN =
  /\b(?:not|no longer|never|if|whether|unless|maybe|perhaps|possibl[ey]|potential(?:ly)?|might|may|could|thought)\b|n['’]t\b|(?:#|\/issues\/|\/pull\/)\d/i;
const QUESTION_PATTERN = /\?\W{0,3}$/;

/**
 * Returns N if `comment` asserts that its item duplicates item N of `repoName` ("Dup of #N", "Closing as a duplicate
 * of URL"), otherwise null. If `repoName` is undefined, a reference to any repository matches.
 */
export function parseDuplicateMark(comment: string, repoName?: string): number | null {
  const text = comment.slice(0, MAX_PARSED_LENGTH).replace(QUOTED_TEXT_PATTERN, " ");
  for (const sentence of text.split(SENTENCE_BOUNDARY_PATTERN)) {
    const match = MARK_PATTERN.exec(sentence);
    if (!match?.groups) continue;
    if (QUESTION_PATTERN.test(sentence) || NON_ASSERTION_PATTERN.test(sentence.slice(0, match.index))) continue;
    const { urlRepo, repo = urlRepo, number } = match.groups;
    if (!repo || !repoName || repo.toLowerCase() === repoName.toLowerCase()) return Number(number);
  }
  return null;
}

interface ClosedItem {
  number: number;
  /** GitHub's reason for the close, in either letter case. */
  stateReason?: string | null | undefined;
  comments: readonly { body: string; authorAssociation: string }[];
}

/**
 * Returns the item that the last maintainer's mark names. If the item was closed with the reason "duplicate", anyone's
 * mark is the fallback, because GitHub does not report triagers or private members as maintainers.
 */
export function findMarkedCanonical(item: ClosedItem, repoName?: string): number | null {
  const marks = item.comments.flatMap(({ body, authorAssociation }) => {
    const canonical = parseDuplicateMark(body, repoName);
    return canonical === null || canonical === item.number ? [] : [{ canonical, authorAssociation }];
  });
  const fallback = item.stateReason?.toLowerCase() === "duplicate" ? marks.at(-1) : undefined;
  return (marks.findLast((mark) => MAINTAINER_ASSOCIATIONS.has(mark.authorAssociation)) ?? fallback)?.canonical ?? null;
}
