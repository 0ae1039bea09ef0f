import { writeFileSync } from "node:fs";
import { HOME } from "../sandbox.ts";

/** The uid and gid of commands inside the sandbox. */
export const UID = "1000";

export const IDENTITY_FILES = {
  passwd: `user:x:${UID}:${UID}::${HOME}:/bin/bash\n`,
  group: `user:x:${UID}:\n`,
  hosts: "127.0.0.1 localhost sandbox\n::1 localhost\n",
};

/**
 * The host uid of commands when Claw runs as root; no account has it. By default bubblewrap maps the sandbox's user to
 * its caller, and root, even without capabilities, owns the host's device files and is exempt from the process limit.
 */
export const UNPRIVILEGED_UID = 65533;

/** The argv prefix that switches from the namespace's root to the sandbox's user. */
export const DROP_PRIVILEGES_ARGV = [
  "/usr/bin/setpriv",
  `--reuid=${UID}`,
  `--regid=${UID}`,
  "--clear-groups",
  "--inh-caps=-setuid,-setgid",
];

/** Maps two users into the namespace of `pid`: root for setup, and `UNPRIVILEGED_UID` for the command. */
export function writeIdMaps(pid: number): void {
  for (const mapFile of ["uid_map", "gid_map"])
    writeFileSync(`/proc/${pid}/${mapFile}`, `0 0 1\n${UID} ${UNPRIVILEGED_UID} 1\n`);
}
