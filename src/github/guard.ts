import { z } from "zod";

/** Starts the name of each check run that shows one of Claw's own runs. */
export const OWN_CHECK_PREFIX = "Claw: ";

export interface WriteRequest {
  method: string;
  /** The path relative to `/repos/owner/name`, or undefined if the URL is outside the repository. */
  path: string | undefined;
  body: unknown;
}

export interface GuardFacts {
  isOwnComment(id: number): Promise<boolean>;
  readAllowedLabels(): Promise<string[]>;
}

interface WriteRule {
  /** Matches `METHOD path`. Its capture group, if any, is passed to `isAllowed` as `pathParam`. */
  route: RegExp;
  /** If absent, every request that matches `route` is allowed. */
  isAllowed?(request: { pathParam: string; body: unknown }, facts: GuardFacts): boolean | Promise<boolean>;
}

const labelsBodySchema = z.object({ labels: z.array(z.string()) });
const ownCheckRunSchema = z.object({ name: z.string().startsWith(OWN_CHECK_PREFIX) });
const commentReviewSchema = z.object({ event: z.literal("COMMENT") });

const ALLOWED_WRITES: WriteRule[] = [
  { route: /^POST \/issues\/\d+\/comments$/ },
  { route: /^POST \/pulls\/\d+\/comments(?:\/\d+\/replies)?$/ },
  { route: /^POST \/(?:issues|issues\/comments|pulls\/comments)\/\d+\/reactions$/ },
  {
    route: /^(?:PATCH|DELETE) \/issues\/comments\/(\d+)$/,
    isAllowed: ({ pathParam }, facts) => facts.isOwnComment(Number(pathParam)),
  },
  {
    route: /^POST \/pulls\/\d+\/reviews$/,
    // An approving review could satisfy a branch protection rule.
    isAllowed: ({ body }) => commentReviewSchema.safeParse(body).success,
  },
  {
    route: /^(?:POST|PATCH) \/check-runs(?:\/\d+)?$/,
    // A check run with another name could satisfy a required check.
    isAllowed: ({ body }) => ownCheckRunSchema.safeParse(body).success,
  },
  {
    route: /^POST \/issues\/\d+\/labels$/,
    isAllowed: ({ body }, facts) => canUseLabels(labelsBodySchema.parse(body).labels, facts),
  },
  {
    route: /^DELETE \/issues\/\d+\/labels\/([^/]+)$/,
    isAllowed: ({ pathParam }, facts) => canUseLabels([decodeURIComponent(pathParam)], facts),
  },
];

async function canUseLabels(labels: string[], facts: GuardFacts): Promise<boolean> {
  const repositoryLabels = labels.filter((label) => !label.startsWith("claw:"));
  const allowedLabels = repositoryLabels.length > 0 ? await facts.readAllowedLabels() : [];
  return repositoryLabels.every((label) => allowedLabels.includes(label));
}

/** Whether Claw may send this write request outside the approval gate. */
export async function isAllowedWithoutApproval(
  { method, path, body }: WriteRequest,
  facts: GuardFacts,
): Promise<boolean> {
  for (const { route, isAllowed } of ALLOWED_WRITES) {
    const match = route.exec(`${method} ${path}`);
    if (match) return isAllowed?.({ pathParam: match[1] ?? "", body }, facts) ?? true;
  }
  return false;
}
