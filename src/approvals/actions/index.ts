import { closeHandler } from "./close.ts";
import { consentHandler } from "./consent.ts";
import { consolidateHandler } from "./consolidate.ts";
import type { ActionHandler } from "./handler.ts";
import { mergeHandler } from "./merge.ts";
import { openIssueHandler } from "./open-issue.ts";
import { openPullRequestHandler } from "./open-pull-request.ts";
import { pushHandler } from "./push.ts";
import { releaseHandler } from "./release.ts";
import { reopenHandler } from "./reopen.ts";
import type { Action } from "./schemas.ts";

const HANDLERS: { [A in Action as A["kind"]]: ActionHandler<A, unknown> } = {
  carry: consolidateHandler,
  close: closeHandler,
  consent: consentHandler,
  merge: mergeHandler,
  open_issue: openIssueHandler,
  open_pull: openPullRequestHandler,
  push: pushHandler,
  release: releaseHandler,
  reopen: reopenHandler,
};

export const getActionHandler = (action: Action): ActionHandler<Action, unknown> => HANDLERS[action.kind];

/** Returns the item number that `except #N` matches for `action`. */
export const getTargetNumber = (action: Action): number | undefined =>
  getActionHandler(action).listItemNumbers(action)[0];

export const isTargetingAny = (action: Action, numbers: number[]): boolean =>
  numbers.some((number) => number === getTargetNumber(action));
