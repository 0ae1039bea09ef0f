import { createSeededRandom } from "../faults/seeded-random.ts";

/** The maximum length of a comment on GitHub. */
const INPUT_LENGTH = 65_000;

const PREFIXES = [
  "",
  "https://a.com/",
  "www.a",
  "a@b",
  "[a](",
  "<a ",
  "<!--",
  "`",
  "|a|\n|-|\n",
  "- ",
  "> ",
  "fixes",
  "On ",
  "/claw ",
  "/claw approve ",
  "/claw triage ",
  "Duplicate of",
  "at ",
  "Tests: ",
  "FAIL ",
  "ok ",
  "  1) ",
  "-----BEGIN PRIVATE KEY-----",
];
const TOKENS = [
  ..." \n\t.,:;!?a1A_*~`[]()<>|&#@\\/-+=\"'語\u200B",
  "a.",
  "a ",
  "\n\n",
  "\r\n",
  "www.",
  "http://",
  "&amp;",
  "![",
  "](",
  "[^a]",
  "<div>",
  "</div>",
  "<!--",
  "```",
  "#1 ",
  "fix ",
  "/claw ",
  "\n/claw ",
  "From: ",
  "-- \n",
  "ok ",
  "sk-",
  "\x1b]",
  "\x1b[",
  "it(",
];
const SUFFIXES = ["a", "a\n/claw help", "]<`a`\n\n/claw status"];

/** The GFM parser rescans the trailing punctuation of a URL at each of its characters. */
export const URL_WITH_DOTS = `https://example.com/${".".repeat(60_000)}a\n/claw help`;

/** Passes the static limits, so only the CPU limit stops it. */
export const SLOW_PARAGRAPH = `${"-- \n.".repeat(12_000)}a\n/claw help`;

/** Yields maximum-length texts that repeat a short unit: each single token, and then `randomCount` random units. */
export function* generateRepetitiveInputs(randomCount: number) {
  const { pickElement } = createSeededRandom("parsing");
  const buildInput = (prefix: string, unit: string, suffix: string) => ({
    shape: JSON.stringify([prefix, unit, suffix]),
    text: prefix + unit.repeat(INPUT_LENGTH / unit.length) + suffix,
  });
  yield { shape: "URL_WITH_DOTS", text: URL_WITH_DOTS };
  for (const token of TOKENS) yield buildInput("", token, pickElement(SUFFIXES));
  for (let index = 0; index < randomCount; index++) {
    const unit = Array.from({ length: 1 + (index % 3) }, () => pickElement(TOKENS)).join("");
    yield buildInput(pickElement(PREFIXES), unit, pickElement(SUFFIXES));
  }
}
