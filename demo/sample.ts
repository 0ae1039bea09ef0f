// The sample repository, issues and tasks that the demo uses by default.

export const SAMPLE_FILES = {
  "package.json": `${JSON.stringify({ name: "widgets", type: "module", scripts: { test: "node --test" } }, null, 2)}\n`,
  ".github/claw.yml": 'setup: "true"\ntest: node --test\n',
  "slug.js": 'export const slug = (title) => title.toLowerCase().replace(" ", "-");\n',
  "test/slug.test.js": `import assert from "node:assert/strict";
import { test } from "node:test";
import { slug } from "../slug.js";

test("joins two words", () => assert.equal(slug("Hello World"), "hello-world"));
`,
};

const TITLE = "slug() leaves spaces in titles of three words";

export const SAMPLE_ISSUES = [
  { number: 1, title: TITLE, body: "`slug('One Two Three')` gives `one-two three`.", author: "outsider" },
  { number: 2, title: "Document the supported Node versions", body: "The README does not say.", author: "outsider" },
  { number: 3, title: TITLE, body: "Only the first space becomes a dash, so my links break.", author: "outsider" },
];

/** The fake model implements a task by running its fenced `sh` block. */
export const SAMPLE_TASK = `Replace every space, not only the first.

\`\`\`sh
echo 'export const slug = (title) => title.toLowerCase().replaceAll(" ", "-");' > slug.js
echo 'test("joins three words", () => assert.equal(slug("A B C"), "a-b-c"));' >> test/slug.test.js
\`\`\``;

/** The default task for `--repo`, which is valid in any repository. */
export const GENERIC_TASK = `Add a note that says who was here.

\`\`\`sh
echo "Claw was here." > CLAW_DEMO.md
\`\`\``;

const WORD_COUNT_SCRIPT = `node --input-type=module -e '
  import { countWords } from "./words.js";
  console.log("count:", countWords(""));
  process.exit(countWords("") === 0 ? 0 : 1);'`;

/** The fake model reproduces an issue with its fenced `sh` block, and recognizes the failure by its `text` block. */
export const STALE_ISSUE = {
  title: "countWords() counts one word in an empty text",
  body: `With 1.0.0:\n\n\`\`\`sh\n${WORD_COUNT_SCRIPT}\n\`\`\`\n\nIt prints:\n\n\`\`\`text\ncount: 1\n\`\`\``,
};

const createNoteCommits = (firstNumber: number, count: number) =>
  Array.from({ length: count }, (_, index) => ({
    message: `Add note ${firstNumber + index}`,
    files: { [`notes/${firstNumber + index}.md`]: "A note.\n" },
  }));

/** One of these commits fixes `STALE_ISSUE` without mentioning it. */
export const SAMPLE_HISTORY: { message: string; files: Record<string, string>; tag?: string }[] = [
  {
    message: "Add countWords",
    files: { "words.js": 'export const countWords = (text) => text.split(" ").length;\n' },
    tag: "v1.0.0",
  },
  ...createNoteCommits(1, 9),
  {
    message: "Treat tabs as word separators",
    files: { "words.js": "export const countWords = (text) => text.match(/\\S+/g)?.length ?? 0;\n" },
  },
  ...createNoteCommits(10, 5),
  { message: "Release 1.1.0", files: { VERSION: "1.1.0\n" }, tag: "v1.1.0" },
];
