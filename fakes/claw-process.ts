import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { resolvePackagePath } from "../src/lib/package-path.ts";

export const CLAW_ENTRY_POINT = resolvePackagePath("src/cli/main.ts");

/** What a Claw process inherits. The compile cache spares it from stripping the types of its entry point again. */
export const INHERITED_VARIABLES = { PATH: process.env.PATH, NODE_COMPILE_CACHE: process.env.NODE_COMPILE_CACHE };

/** Spawns `claw serve` or `claw worker` as a child process, and resolves when it logs that it is ready. */
export async function spawnClaw(
  mode: "serve" | "worker",
  variables: Record<string, string>,
  onLog = (_: string) => {},
  program = CLAW_ENTRY_POINT,
) {
  const child = spawn(process.execPath, [program, mode], {
    cwd: variables.CLAW_DATA_DIR,
    env: { ...INHERITED_VARIABLES, ...variables, LOG_LEVEL: "info" },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const exited = once(child, "exit");
  const url = await new Promise<string | undefined>((resolve, reject) => {
    let lastLines: string[] = [];
    createInterface(child.stderr).on("line", (line) => {
      lastLines = [...lastLines.slice(-20), line];
      onLog(line);
      if (line.includes('"Claw is ready"')) resolve(JSON.parse(line).url);
    });
    child.on("close", () => reject(new Error(`claw ${mode} exited before it was ready:\n${lastLines.join("\n")}`)));
  });
  return {
    child,
    url,
    async stop(signal: NodeJS.Signals = "SIGTERM") {
      child.kill(signal);
      const [exitCode] = await exited;
      return exitCode;
    },
  };
}
