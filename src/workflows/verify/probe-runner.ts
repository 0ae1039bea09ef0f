import { type Checkout, openCheckout, SetupError } from "../../coding/checkout.ts";
import type { CodingContext } from "../../coding/context.ts";
import { readProject } from "../../coding/project/project.ts";
import {
  type BugReproduction,
  createSetupFailure,
  type ReproductionResult,
  reproductionResultSchema,
  runReproduction,
} from "../../coding/reproduction.ts";
import { isFailing } from "../../coding/verification/report.ts";
import { computeSha256 } from "../../lib/ids.ts";
import * as messages from "./messages.ts";

/** A bisection returns only to the environments at the two ends of its range, and to one between them. */
const MAX_OPEN_CHECKOUTS = 3;

/** Returns `context` at `commit`. Only the tip is trusted, because a merged branch may hold unreviewed commits. */
export const createCommitContext = (context: CodingContext, commit: string): CodingContext => ({
  ...context,
  base: { commit, isDefaultBranch: commit === context.base.commit },
});

/** Runs reproductions on any commit. Commits with the same install key share one sandbox, and so one installation. */
export class ProbeRunner implements AsyncDisposable {
  readonly #context: CodingContext;
  /** By install key, least recently used first. */
  readonly #checkouts = new Map<string, Checkout>();

  constructor(context: CodingContext) {
    this.#context = context;
  }

  /** Each attempt is a step, so a restart repeats none of them. A rerun is compared with the commit `counterpart`. */
  probeCommit(
    reproduction: BugReproduction,
    sha: string,
    attempt = 1,
    counterpart?: string,
  ): Promise<ReproductionResult> {
    const { run } = this.#context;
    const key = `probe/${computeSha256(JSON.stringify(reproduction)).slice(0, 12)}/${sha}/${attempt}`;
    return run.step(key, reproductionResultSchema, async () => {
      await run.meter.check();
      const result = await this.#runAtCommit(reproduction, sha, counterpart);
      await run.logActivity(messages.formatProbeActivity(sha, result), result.output);
      return result;
    });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.#checkouts.values().map((checkout) => checkout.close()));
  }

  async #runAtCommit(reproduction: BugReproduction, sha: string, counterpart?: string): Promise<ReproductionResult> {
    const context = createCommitContext(this.#context, sha);
    await context.mirror.fetchCommit(sha);
    const project = await readProject(context);
    // Setup can build the code that it finds. A status that changes along with the environment may therefore come
    // from the commit on which that environment was installed, so it is confirmed with the commit's own installation.
    const otherProject = counterpart && (await readProject(createCommitContext(this.#context, counterpart)));
    const needsOwnInstall = otherProject && project.installKey && otherProject.installKey !== project.installKey;
    const installKey = needsOwnInstall ? computeSha256(`${project.installKey}/${sha}`) : project.installKey;

    const reusedCheckout = this.#checkouts.get(installKey);
    let checkout: Checkout;
    try {
      checkout = reusedCheckout ?? (await openCheckout(context, { ...project, installKey }));
    } catch (error) {
      if (error instanceof SetupError) return createSetupFailure(error.report);
      throw error;
    }
    // The commit's own code may have broken setup, so another commit with this key installs again.
    if (checkout.setup && isFailing(checkout.setup)) {
      await checkout.close();
      return createSetupFailure(checkout.setup);
    }
    await this.#retainCheckout(installKey, checkout);
    return runReproduction(
      context,
      reusedCheckout ? await checkout.switchCommit(sha) : checkout.workspace,
      reproduction,
    );
  }

  async #retainCheckout(installKey: string, checkout: Checkout): Promise<void> {
    this.#checkouts.delete(installKey);
    this.#checkouts.set(installKey, checkout);
    for (const [key, evicted] of [...this.#checkouts].slice(0, -MAX_OPEN_CHECKOUTS)) {
      this.#checkouts.delete(key);
      await evicted.close();
    }
  }
}
