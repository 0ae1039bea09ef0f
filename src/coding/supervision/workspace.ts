import type { ChangeSet } from "../../git/change-set.ts";
import type { UserError } from "../../lib/user-error.ts";
import type { Workspace } from "../../sandbox/workspace/workspace.ts";
import type { CodingContext } from "../context.ts";

/** The members of `AgentWorkspace` that command approval and attach sessions use. */
export interface SupervisedWorkspace {
  readonly context: CodingContext;
  readonly name: string;
  open(): Promise<Workspace>;
  loadCheckpoint(): Promise<ChangeSet>;
  trySaveCheckpoint(): Promise<UserError | undefined>;
}
