import type { CodingDependencies } from "../coding/context.ts";
import { readCodingRequest } from "../coding/request.ts";
import { isActive } from "../engine/record.ts";
import { UserError } from "../lib/user-error.ts";
import { issueRequestSchema } from "../workflows/verify/investigate.ts";
import { formatVerifyInProgress, ISSUE_REQUIRED } from "../workflows/verify/messages.ts";
import { verifyWorkflow } from "../workflows/verify/workflow.ts";
import { type Command, isSameOrigin, requireThread, startRun } from "./command.ts";

export const verifyCommand: Command<CodingDependencies> = {
  name: "verify",
  usage: "[TEXT]",
  summary: "Reproduce this issue, and find the commit that fixed or introduced it",
  role: "triage",
  allowsLabel: true,
  workflows: [verifyWorkflow],
  async handle(context) {
    const { services, client, origin, args } = context;
    const { number, isPull } = requireThread(context);
    if (isPull) throw new UserError(ISSUE_REQUIRED);
    const runs = await services.runs.list({ repoId: client.repo.id, number });
    const activeRun = runs.find((run) => run.workflow === verifyWorkflow.name && isActive(run));
    if (activeRun && !isSameOrigin(activeRun.origin, origin)) throw new UserError(formatVerifyInProgress(activeRun.id));
    const input = issueRequestSchema.parse(await readCodingRequest(client, origin, number, args));
    // The title omits the issue's own, which may turn out to be security-sensitive.
    return startRun(context, verifyWorkflow, { input, title: `Verify #${number}`, items: [number] });
  },
};
