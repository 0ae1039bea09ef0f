import type { Redis } from "ioredis";
import { LESSON_ID_PREFIX, LESSON_LIMITS, type Lesson, LessonStore } from "../coding/lessons/store.ts";
import { isShortId } from "../lib/ids.ts";
import { findSecrets } from "../lib/secrets.ts";
import { UserError } from "../lib/user-error.ts";
import { splitFirstLine } from "./arguments.ts";
import type { Command, CommandContext } from "./command.ts";
import * as messages from "./messages.ts";

interface Dependencies {
  redis: Redis;
}

export const rememberCommand: Command<Dependencies> = {
  name: "remember",
  usage: "TEXT | ID…",
  summary: "Save a lesson for later coding runs, or accept one that Claw has suggested",
  role: "write",
  async handle(context) {
    const { args, origin } = context;
    const store = openLessonStore(context);
    const words = splitFirstLine(args);
    const isIdList = isShortId(LESSON_ID_PREFIX, words[0] ?? "") || isPossibleLessonId(args.trim());
    const texts = isIdList
      ? (await requireLessons(store, words.filter(isPossibleLessonId))).map(({ text }) => text)
      : [requireValidText(args.trim().replaceAll("\r\n", "\n"))];
    const acceptedLessons: Lesson[] = [];
    for (const text of texts) acceptedLessons.push(await store.accept(text, origin.actor));
    return messages.formatLessonsAccepted(acceptedLessons);
  },
};

export const forgetCommand: Command<Dependencies> = {
  name: "forget",
  usage: "ID…",
  summary: "Delete a lesson or a suggested lesson",
  role: "write",
  async handle(context) {
    const store = openLessonStore(context);
    const words = splitFirstLine(context.args);
    if (words.length === 0) throw new UserError(messages.LESSON_ID_REQUIRED);
    const ids = (await requireLessons(store, words)).map(({ id }) => id);
    for (const id of ids) await store.delete(id);
    return messages.formatLessonsDeleted(ids);
  },
};

export const lessonsCommand: Command<Dependencies> = {
  name: "lessons",
  summary: "List this repository's accepted and suggested lessons",
  role: "triage",
  async handle(context) {
    const store = openLessonStore(context);
    const [accepted, suggested] = await Promise.all([store.listAccepted(), store.listSuggested()]);
    return messages.formatLessonList(accepted, suggested);
  },
};

const openLessonStore = ({ services, client }: CommandContext<Dependencies>) =>
  new LessonStore(services.redis, client.repo.id);

/** A single word with the id prefix and a digit is treated as a mistyped id, not as lesson text. */
const isPossibleLessonId = (word: string) => isShortId(LESSON_ID_PREFIX, word) || /^l[a-z]*\d[a-z\d]*$/i.test(word);

/** Throws if any id is unknown, so that a command with a typo in one id changes nothing. */
function requireLessons(store: LessonStore, ids: string[]): Promise<Lesson[]> {
  const { maxAccepted } = LESSON_LIMITS;
  if (ids.length > maxAccepted) throw new UserError(messages.formatTooManyLessonIds(maxAccepted));
  return Promise.all(
    ids.map(async (id) => {
      const lesson = await store.find(id);
      if (!lesson) throw new UserError(messages.formatLessonMissing(id));
      return lesson;
    }),
  );
}

function requireValidText(text: string): string {
  const { maxLength } = LESSON_LIMITS;
  if (!text) throw new UserError(messages.LESSON_TEXT_REQUIRED);
  if (text.length > maxLength) throw new UserError(messages.formatLessonTooLong(text.length, maxLength));
  const [secretKind] = findSecrets(text);
  if (secretKind) throw new UserError(messages.formatLessonHasSecret(secretKind));
  return text;
}
