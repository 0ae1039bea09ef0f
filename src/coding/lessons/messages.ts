import { joinMarkdown, markdown, type SafeMarkdown } from "../../lib/safe-markdown.ts";
import { escapeText, formatCode } from "../../markdown/sanitize.ts";

interface LessonText {
  id: string;
  text: string;
}

export const ACCEPT_SUGGESTION_HINT = markdown`Runs do not use a suggestion until a maintainer accepts it with \`/claw remember ID\`. \`/claw forget ID\` deletes it.`;

/** Escapes all markup in `text`, so that the maintainer sees exactly what a run will read. */
export const formatLessonLine = ({ id, text }: LessonText): SafeMarkdown =>
  markdown`- ${formatCode(id)}: ${escapeText(text)}`;

export const formatSuggestions = (lessons: LessonText[]): SafeMarkdown =>
  joinMarkdown([
    markdown`**Claw suggests remembering this**, for later runs:`,
    joinMarkdown(lessons.map(formatLessonLine), "\n"),
    ACCEPT_SUGGESTION_HINT,
  ]);

export const formatLessonLimitReached = (limit: number): SafeMarkdown =>
  markdown`This repository has ${limit} lessons, which is the limit. List them with \`/claw lessons\`, and delete one with \`/claw forget ID\`.`;
