// Runs the `claw` program from a checkout, after installing what it needs.
import { BUBBLEWRAP, installNpmPackages, installPrograms, REDIS } from "./install.ts";

async function installServices(): Promise<void> {
  const { readVariables } = await import("../src/config/env-file.ts");
  const { REDIS_URL, E2B_API_KEY } = readVariables();
  installPrograms({ ...(!REDIS_URL && REDIS), ...(!E2B_API_KEY && BUBBLEWRAP) }, console.error);
}

installNpmPackages();
// npm runs scripts in the checkout, but path arguments are relative to the user's working directory.
process.chdir(process.env.INIT_CWD ?? ".");
// The program reads `.env` again and reports an unreadable file itself.
if (["serve", "worker", "setup"].includes(process.argv[2])) await installServices().catch(() => {});
await import("../src/cli/main.ts");
