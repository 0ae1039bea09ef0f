import { OUTCOME_STATUS } from "./actions/schemas.ts";
import { listProposalSteps, type Proposal } from "./proposal.ts";

/** The closes that a maintainer rejected, excluded with `except`, or undid. A sweep never proposes them again. */
export interface DeclinedCloses {
  /** `canonicalNumber` is undefined for a close without a canonical item. The order of the two items is ignored. */
  has(number: number, canonicalNumber: number | undefined): boolean;
}

export const getCloseKey = (number: number, canonicalNumber = 0): string =>
  `${Math.min(number, canonicalNumber)}-${Math.max(number, canonicalNumber)}`;

/** Returns the key of each close that a maintainer declined by deciding on `proposal`. */
export const listDeclinedCloseKeys = (proposal: Proposal): string[] =>
  listProposalSteps(proposal).flatMap(({ action, outcome }) => {
    if (action.kind === "reopen" && outcome?.status === "done") return getCloseKey(action.number, action.distinctFrom);
    const isDeclined = outcome ? outcome.status === OUTCOME_STATUS.excluded : proposal.status === "rejected";
    return action.kind === "close" && isDeclined ? getCloseKey(action.item.number, action.survivor?.number) : [];
  });
