import type { Redis } from "ioredis";
import { z } from "zod";
import { Conversation } from "../../agent/conversation.ts";
import type { ModelClient } from "../../agent/model-client.ts";
import { wrapUntrustedText } from "../../agent/prompts.ts";
import type { ProposalStore } from "../../approvals/proposal-store.ts";
import { FEEDBACK_ARTIFACT_SUFFIX } from "../../coding/implementation-loop.ts";
import { runBestEffort } from "../../coding/lessons/best-effort.ts";
import * as messages from "../../coding/lessons/messages.ts";
import { LESSON_LIMITS, type Lesson, LessonStore } from "../../coding/lessons/store.ts";
import type { StoredJournalEntry } from "../../engine/journal.ts";
import { isPrivateRun } from "../../engine/record.ts";
import type { Run } from "../../engine/run.ts";
import type { RunStore } from "../../engine/run-store.ts";
import type { Workflow } from "../../engine/workflow.ts";
import { collapseWhitespace } from "../../lib/format.ts";
import { findSecrets, redactSecrets } from "../../lib/secrets.ts";
import { UserError } from "../../lib/user-error.ts";
import { stripInvisible } from "../../markdown/invisible.ts";
import { truncateMiddle } from "../../markdown/truncate.ts";

const MAX_SUGGESTIONS_PER_RUN = 3;
const MAX_LENGTH = { feedbackItem: 4_000, feedback: 30_000, activities: 8_000 };

interface LearningDependencies {
  redis: Redis;
  runs: RunStore;
  proposals: ProposalStore;
  models: ModelClient;
}

const suggestionsSchema = z.object({
  lessons: z
    .array(z.string())
    .describe(`At most ${MAX_SUGGESTIONS_PER_RUN}, each under ${LESSON_LIMITS.maxLength} characters. Often none.`),
});

/** Wraps `workflow` so that it suggests lessons when it completes or fails with a `UserError`. */
export function addLessonLearning<Input, Dependencies extends LearningDependencies>(
  workflow: Workflow<Input, Dependencies>,
): Workflow<Input, Dependencies> {
  return {
    ...workflow,
    async run(run, input, services) {
      const trySuggestLessons = (failureMessage?: string) =>
        runBestEffort(run, "Could not suggest lessons", () => suggestLessons(services, run, failureMessage));
      try {
        const summary = await workflow.run(run, input, services);
        await trySuggestLessons();
        return summary;
      } catch (error) {
        if (error instanceof UserError && !run.signal.aborted) await trySuggestLessons(error.message);
        throw error;
      }
    },
  };
}

async function suggestLessons(
  services: LearningDependencies,
  run: Run,
  failureMessage: string | undefined,
): Promise<void> {
  const journal = await services.runs.getJournal(run.id).read();
  // `/claw lessons` lists suggestions publicly, so a private run or one with a private notice produces none.
  if (isPrivateRun(run.record) || journal.some((entry) => entry.type === "notice" && entry.kind === "private")) return;
  const feedback = await collectFeedback(services.proposals, run, journal);
  if (failureMessage) feedback.push(`The run failed: ${failureMessage}`);
  // Without feedback there is nothing to learn, so skip the model call.
  if (feedback.length === 0 || (await run.getUsage()).steps === 0) return;

  const store = new LessonStore(services.redis, run.record.repoId);
  const prompt = buildLearnerPrompt(run, journal, feedback, await store.listAll());
  const key = `lessons/${run.record.resumes}`;
  // Steering messages are part of `feedback`. They must not reach the learner as instructions.
  const host = { ...run.createAgentHost(key), readSteering: async () => [] };
  const learner = new Conversation(services.models, host, { name: "learner", output: suggestionsSchema });
  const { lessons: texts } = await learner.ask("lessons", prompt);

  const suggestions: Lesson[] = [];
  for (const text of new Set(texts.map(normalizeText).filter(isValidLesson).slice(0, MAX_SUGGESTIONS_PER_RUN))) {
    const suggestion = await store.suggest(text);
    if (suggestion) suggestions.push(suggestion);
  }
  if (suggestions.length > 0) await run.postNotice(key, messages.formatSuggestions(suggestions));
}

/** Returns the run's failed checks, review objections, steering messages and rejected proposals. */
async function collectFeedback(proposals: ProposalStore, run: Run, journal: StoredJournalEntry[]): Promise<string[]> {
  const rejectedProposals = (await proposals.listByRun(run.id)).filter(({ status }) => status === "rejected");
  return [
    ...journal.flatMap((entry) =>
      entry.type === "artifact" && entry.name.endsWith(FEEDBACK_ARTIFACT_SUFFIX) ? [entry.text] : [],
    ),
    ...(await run.listSteeringMessages()).map((text) => `A maintainer said: ${text}`),
    ...rejectedProposals.map(({ ended, evidence }) => `Rejected, for the reason "${ended?.reason}":\n\n${evidence}`),
  ];
}

function buildLearnerPrompt(
  run: Run,
  journal: StoredJournalEntry[],
  feedback: string[],
  existingLessons: Lesson[],
): string {
  const activities = journal.flatMap((entry) => (entry.type === "activity" ? [entry.text] : []));
  const feedbackItems = feedback.map((text) => truncateMiddle(text, MAX_LENGTH.feedbackItem));
  const sections = [
    wrapUntrustedText("task", run.record.title),
    wrapUntrustedText("steps taken", truncateMiddle(activities.join("\n"), MAX_LENGTH.activities)),
    wrapUntrustedText("feedback", truncateMiddle(feedbackItems.join("\n\n---\n\n"), MAX_LENGTH.feedback)),
    wrapUntrustedText("lessons already known", existingLessons.map(({ text }) => `- ${text}`).join("\n")),
  ];
  return redactSecrets(sections.join("\n\n"));
}

const normalizeText = (text: string) => collapseWhitespace(stripInvisible(text));

const isValidLesson = (text: string) =>
  text.length > 0 && text.length <= LESSON_LIMITS.maxLength && findSecrets(text).length === 0;
