import { withStorageServices } from "../app/storage-services.ts";

export async function setPauseState({ off }: { off?: boolean }): Promise<void> {
  await withStorageServices(({ jobs }) => jobs.setPaused(!off));
  console.log(
    off
      ? "Claw has resumed."
      : "Claw is paused: it stores webhooks, and does nothing else. `claw pause --off` ends the pause.",
  );
}
