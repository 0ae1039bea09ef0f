import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, onTestFinished } from "vitest";
import { CLAW_ENTRY_POINT, INHERITED_VARIABLES } from "../../../fakes/claw-process.ts";

/** Runs `claw runs attach` in a pseudo-terminal, without any of the App's credentials. */
export function attachTerminal(claw, id: string, env = {}) {
  const child = spawn("script", ["-qec", `echo "pid $$"; exec "$NODE" "$CLAW" runs attach ${id}`, "/dev/null"], {
    cwd: claw.dataDir,
    env: {
      ...INHERITED_VARIABLES,
      NODE: process.execPath,
      CLAW: CLAW_ENTRY_POINT,
      CLAW_DATA_DIR: claw.dataDir,
      ...env,
    },
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  let output = "";
  child.stdout.on("data", (chunk) => (output += chunk));
  return {
    ended: once(child, "close").then(([code]) => ({ code, output })),
    waitForOutput: (text: string) => expect.poll(() => output).toContain(text),
    sendKeys: (keys: string) => child.stdin.write(keys),
    kill: () => process.kill(Number(/pid (\d+)/.exec(output)[1]), "SIGKILL"),
  };
}

/** Wraps a fake model step so that it blocks until `release` is called. `reached` resolves when it starts. */
export function createBlockingStep(step) {
  const started = Promise.withResolvers<void>();
  const released = Promise.withResolvers<void>();
  return {
    reached: started.promise,
    release: released.resolve,
    step() {
      started.resolve();
      return released.promise.then(() => step);
    },
  };
}
