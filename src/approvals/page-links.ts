import { createHmac } from "node:crypto";
import { isSameSecret } from "../lib/secrets.ts";
import { getExpiryTime, isOpen, type Proposal } from "./proposal.ts";

export const PROPOSAL_PAGE_PATH = "/p";

type SignedFields = Pick<Proposal, "id" | "digest" | "createdAt" | "lifetimeMs">;

/** Signed URLs that each grant access to one proposal's page until it expires or ends without being applied. */
export class PageLinks {
  readonly #publicUrl: string;
  readonly #key: Buffer;

  /** The HMAC key is derived from `appKey`, so all processes share it and no backup contains it. */
  constructor(publicUrl: string, appKey: string) {
    this.#publicUrl = publicUrl;
    this.#key = createHmac("sha256", appKey).update("page links").digest();
  }

  createUrl(proposal: SignedFields): string {
    return `${this.#publicUrl}${PROPOSAL_PAGE_PATH}/${proposal.id}/${this.#computeSignature(proposal)}`;
  }

  verifySignature(
    proposal: SignedFields & Pick<Proposal, "status">,
    signature: string,
    now: number,
  ): "good" | "expired" | "forged" {
    if (!isSameSecret(signature, this.#computeSignature(proposal))) return "forged";
    const isCancelled = !isOpen(proposal) && proposal.status !== "applied";
    return isCancelled || now > getExpiryTime(proposal) ? "expired" : "good";
  }

  #computeSignature(proposal: SignedFields): string {
    const payload = `${proposal.id}/${proposal.digest}/${getExpiryTime(proposal)}`;
    return createHmac("sha256", this.#key).update(payload).digest("hex").slice(0, 32);
  }
}
