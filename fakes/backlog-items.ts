import type { BacklogItem } from "../src/backlog/item.ts";
import { BacklogIndex } from "../src/backlog/search/index/backlog-index.ts";

export const getDayTimestamp = (days: number) => new Date(Date.UTC(2024, 0, 1) + days * 86_400_000).toISOString();

/** Creates an open issue whose creation day equals its number. */
export const createBacklogItem = (
  number: number,
  title: string,
  body = "",
  overrides: Partial<BacklogItem> = {},
): BacklogItem => ({
  number,
  kind: "issue",
  title,
  body,
  createdAt: getDayTimestamp(number),
  closedAt: null,
  state: "open",
  labels: [],
  duplicateOf: null,
  ...overrides,
});

export function buildIndex(items: BacklogItem[]): BacklogIndex {
  const index = new BacklogIndex();
  for (const item of items) index.upsert(item);
  return index;
}

export function drainGenerator<Result>(steps: Generator<number, Result>): Result {
  for (let step = steps.next(); ; step = steps.next()) if (step.done) return step.value;
}

/** Unrelated bug reports for one application, as [title, body] pairs. */
export const BUGS = [
  ["Crash when exporting a PDF", "Exporting a document with embedded fonts to PDF crashes the editor."],
  ["Dark theme resets after restart", "I pick the dark theme, restart, and the light one is back."],
  ["Login fails behind a proxy", "Signing in times out whenever HTTPS_PROXY is set."],
  ["Search ignores accented letters", "Looking for cafe does not find café in my notes."],
  ["High CPU usage while idle", "One core stays at 100% although no window is visible."],
  ["Cannot paste images from the clipboard", "Pasting a screenshot inserts an empty paragraph."],
  ["Sync deletes empty folders", "Folders without files vanish on my second device."],
  ["Printing cuts off wide tables", "The rightmost columns are missing on paper."],
];
export const createBugItems = () => BUGS.map(([title, body], index) => createBacklogItem(index + 1, title, body));

/** Two paraphrases of `BUGS[0]`. */
export const REWORDED_BUGS = [
  ["PDF export crashes the editor", "The editor crashes every time I export to PDF. My document has embedded fonts."],
  ["Editor crashes on export to PDF", "With fonts embedded in the document, PDF export ends in a crash."],
];

export const renderIssueForm = (description: string) => `<!-- Thanks for taking the time to fill out this report! -->
### Is there an existing issue for this?

- [x] I have searched the existing issues
- [x] I agree to follow the Code of Conduct

### What happened?

${description}

### Version

2.4.1 (latest stable)

### Operating system

Windows 11

### Relevant log output

_No response_`;

export const renderPlainTemplate = (
  description: string,
) => `Please describe the problem clearly, and attach a log if you can.
Description: ${description}
Steps to reproduce: open the application and use it as described above.
Expected behaviour: it should work without any problem.
Environment: Windows 11, version 2.4.1, installed from the official website.`;

const VOCABULARY_SIZE = 200_000;
const SYLLABLES = [..."bdfgklmnprtvz"].flatMap((consonant) => [..."aiou"].map((vowel) => consonant + vowel));

const generateWord = (rank: number): string =>
  SYLLABLES[rank % SYLLABLES.length] +
  (rank < SYLLABLES.length ? "" : generateWord(Math.floor(rank / SYLLABLES.length)));

/**
 * Generates a deterministic backlog with a Zipf-like word distribution. Every 20th item reuses the topic of a recent
 * item and is closed as its duplicate. Suitable for testing correctness and speed, not ranking quality.
 */
export function* generateItems(count: number, meanBodyWordCount = 120): Generator<BacklogItem> {
  let seed = 1;
  const nextRandom = () => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed / 2_147_483_647;
  };
  const pickWord = () => generateWord(Math.floor(VOCABULARY_SIZE ** nextRandom()));
  const topics: string[][] = [];
  for (let number = 1; number <= count; number++) {
    const duplicateOf = number % 20 === 0 ? number - Math.ceil(nextRandom() * Math.min(number - 1, 500)) : null;
    const topic = duplicateOf ? topics[duplicateOf] : Array.from({ length: 10 }, pickWord);
    topics[number] = topic;
    const generateText = (wordCount: number, topicFraction: number) =>
      Array.from({ length: wordCount }, () =>
        nextRandom() < topicFraction ? topic[Math.floor(nextRandom() * 10)] : pickWord(),
      ).join(" ");
    const isClosed = duplicateOf !== null || nextRandom() < 0.5;
    yield createBacklogItem(
      number,
      generateText(8, 0.5),
      generateText(Math.ceil(2 * meanBodyWordCount * nextRandom()), 0.1),
      {
        createdAt: getDayTimestamp(number / 20),
        closedAt: isClosed ? getDayTimestamp(number / 20 + 10 * nextRandom()) : null,
        state: isClosed ? "closed" : "open",
        duplicateOf,
      },
    );
  }
}
