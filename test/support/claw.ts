import { onTestFinished } from "vitest";
import { launchClaw } from "../../fakes/claw.ts";

export { REPO } from "../../fakes/claw.ts";

/** Starts an App that is closed when the current test ends. If the test fails, the App's logs are printed. */
export async function startClaw(options?: any) {
  const claw = await launchClaw(options);
  onTestFinished(async ({ task }) => {
    if (task.result?.state === "fail") console.error(JSON.stringify(claw.logs, null, 1));
    await claw.close();
  });
  return claw;
}
