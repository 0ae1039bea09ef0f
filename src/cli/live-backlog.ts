import { type AppServices, withServices } from "../app/services.ts";
import { type Env, readEnv } from "../config/env.ts";
import { readVariables } from "../config/env-file.ts";
import type { RepoClient } from "../github/client.ts";
import { isExpectedError, OperatorError } from "../lib/user-error.ts";
import { createProgressBar } from "./output.ts";

/** Loads an installed repository's backlog from the App's backlog mirror. */
export async function loadLiveBacklog(fullName: string) {
  return withServices(readEnvForRepository(fullName), async (services) => {
    const client = await services.github.getClientByName(fullName);
    await syncUntilCurrent(services, client);
    return {
      items: await services.backlogs.listItems(client),
      distinct: await services.pairs.listDistinctPairs(client.repo.id),
    };
  });
}

/** If no App is configured, `fullName` is probably a mistyped file path, and the error says so. */
function readEnvForRepository(fullName: string): Env {
  try {
    return readEnv(readVariables());
  } catch (error) {
    if (!isExpectedError(error)) throw error;
    throw new OperatorError(`There is no file ${fullName}, and it cannot be read as a repository. ${error.message}`);
  }
}

async function syncUntilCurrent({ backlogs }: AppServices, client: RepoClient): Promise<void> {
  const bar = createProgressBar("Reading");
  try {
    for (;;) {
      const progress = await backlogs.syncNextBatch(client);
      if (progress.isCurrent) return;
      bar.update(progress.fraction);
    }
  } finally {
    bar.stop();
  }
}
