import { startClaw } from "./claw.ts";

export const createCrashReport = (number: number, title = "Crash on start") => ({
  number,
  title,
  body: "It crashes as soon as it starts.",
  author: "outsider",
});

/** Starts an App with a pending proposal on #12 to close the issues numbered `duplicates` as its duplicates. */
export async function startClawWithProposal(options: any = {}, duplicates = [15]) {
  const numbers = [12, ...duplicates];
  const claw = await startClaw({
    ...options,
    issues: [...numbers.map((number) => createCrashReport(number)), ...(options.issues ?? [])],
  });
  await claw.postComment(12, `/claw triage ${numbers.map((number) => `#${number}`).join(" ")}`);
  return claw;
}

export const readLedgerEntries = async (claw) => (await claw.services.ledger.listRecent(1000)).reverse();
