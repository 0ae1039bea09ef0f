// Installs what a fresh clone lacks. All output goes to stderr, so that stdout holds only a command's result.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";

export const PROJECT_ROOT = join(import.meta.dirname, "..");

/** Maps a program to the name of its Debian package. */
type Packages = Record<string, string>;

export const REDIS: Packages = { "redis-server": "redis-server" };
export const BUBBLEWRAP: Packages = process.platform === "linux" ? { bwrap: "bubblewrap" } : {};

const stripServerSuffix = (name: string) => name.replace(/-server$/, "");

/** For each package manager, the argument lists that install the given Debian package names. */
const PACKAGE_MANAGERS: Record<string, (names: string[]) => string[][]> = {
  "apt-get": (names) => [
    ["update", "-qq"],
    ["install", "-y", "-qq", ...names],
  ],
  dnf: (names) => [["install", "-y", ...names.map(stripServerSuffix)]],
  pacman: (names) => [["-S", "--noconfirm", ...names.map(stripServerSuffix)]],
  apk: (names) => [["add", ...names.map(stripServerSuffix)]],
  brew: (names) => [["install", ...names.map(stripServerSuffix)]],
};

const isOnPath = (program: string) => spawnSync("sh", ["-c", 'command -v "$0"', program]).status === 0;

/** Returns whether the command exited with status 0. */
export const runCommand = ([program, ...args]: string[]) =>
  spawnSync(program, args, { cwd: PROJECT_ROOT, stdio: [0, 2, 2] }).status === 0;

export function exitWithError(message: string): void {
  console.error(message);
  process.exit(1);
}

export function installNpmPackages(): void {
  if (existsSync(join(PROJECT_ROOT, "node_modules/.package-lock.json"))) return;
  console.error("Installing npm packages.");
  const isInstalled = runCommand(["npm", "ci", "--include=dev", "--loglevel=error"]);
  if (!isInstalled) exitWithError("`npm ci` failed; its output is above.");
}

/** Installs each program in `packages` that is not on PATH. */
export function installPrograms(packages: Packages, onFailure = exitWithError): void {
  const missing = Object.keys(packages).filter((program) => !isOnPath(program));
  if (missing.length === 0) return;
  const names = missing.map((program) => packages[program]);
  const hint = `Install ${names.join(" and ")} manually, then run this command again.`;
  const manager = Object.keys(PACKAGE_MANAGERS).find(isOnPath);
  if (!manager) {
    onFailure(`No supported package manager was found. ${hint}`);
    return;
  }
  const sudo = process.getuid?.() === 0 || manager === "brew" ? [] : ["sudo"];
  console.error(`Installing ${names.join(" and ")} with ${[...sudo, manager].join(" ")}.`);
  for (const args of PACKAGE_MANAGERS[manager](names)) runCommand([...sudo, manager, ...args]);
  if (!missing.every(isOnPath)) onFailure(`${manager} failed to install them. ${hint}`);
}
