import { z } from "zod";
import { ModelUnavailableError } from "../../agent/errors.ts";
import type { ModelClient } from "../../agent/model-client.ts";
import { MIN_DISPLAY_SCORE } from "../../backlog/search/ranker.ts";
import type { Workflow } from "../../engine/workflow.ts";
import type { SafeMarkdown } from "../../lib/safe-markdown.ts";
import { UserError } from "../../lib/user-error.ts";
import * as messages from "./messages.ts";
import { readCandidates, screenCandidateList } from "./screening/screen.ts";
import { createRepositorySource, type SourceDependencies } from "./source/repository.ts";

const MAX_LISTED_ITEMS = 10;

const inputSchema = z.object({ number: z.number() });

/**
 * Lists the candidates that the screen matches, followed by the others that have a high search score. If the model
 * fails or the budget is exhausted, it lists the search results alone.
 */
export const similarWorkflow: Workflow<z.infer<typeof inputSchema>, SourceDependencies & { models: ModelClient }> = {
  name: "similar",
  queue: "triage",
  input: inputSchema,
  async run(run, { number }, dependencies) {
    const candidateList = await readCandidates(createRepositorySource(dependencies, run.client), number);
    const context = { models: dependencies.models, host: run.createAgentHost("screen") };
    let screenFailure: SafeMarkdown | undefined;
    const candidates = await screenCandidateList(context, candidateList).catch((error: unknown) => {
      if (!(error instanceof UserError || error instanceof ModelUnavailableError)) throw error;
      screenFailure = error instanceof UserError ? error.message : messages.MODEL_UNAVAILABLE;
      return candidateList.candidates;
    });
    const matches = candidates
      .filter(({ isMatch, score }) => isMatch || score >= MIN_DISPLAY_SCORE)
      .sort((a, b) => Number(b.isMatch) - Number(a.isMatch))
      .slice(0, MAX_LISTED_ITEMS);
    await run.postNotice("answer", messages.formatSimilarItems(number, matches, screenFailure));
    return messages.formatSimilarSummary(matches.length);
  },
};
