import type { Server } from "node:net";
import type { InputData } from "../sandbox.ts";
import { SANDBOX_NODE_PATH } from "./host-mounts.ts";
import { DROP_PRIVILEGES_ARGV, UID } from "./user.ts";

export interface BubblewrapOptions {
  mounts: readonly string[];
  /** Whether to run as `UNPRIVILEGED_UID` instead of Claw's own user. */
  shouldDropPrivileges: boolean;
  /** Maps each port on the sandbox's loopback to a callback that receives its listening socket on the host. */
  ports?: ReadonlyMap<number, (listener: Server) => void>;
  /** Whether to use this process's terminal instead of pipes. */
  hasTerminal?: boolean;
}

export interface StdioHandlers {
  stdin?: InputData;
  onStdout(chunk: Buffer): void;
  onStderr(chunk: Buffer): void;
}

export interface BubblewrapCommand {
  argv: readonly string[];
  cwd: string;
  env: Readonly<Record<string, string>>;
  stdio?: StdioHandlers;
}

/** The file descriptors that Claw shares with bubblewrap. */
export const FD = { options: 3, status: 4, channel: 5, command: 6, idMapsWritten: 7, watchdog: 8, info: 9 };

const ISOLATION_ARGS = [
  ["--unshare-all", "--unshare-user", "--hostname", "sandbox", "--cap-drop", "ALL", "--die-with-parent", "--clearenv"],
  // A read-only /proc protects kernel settings and prevents nested user namespaces from writing their id maps.
  ["--dev", "/dev", "--proc", "/proc", "--remount-ro", "/proc"],
].flat();

const CURRENT_USER_ARGS = ["--uid", UID, "--gid", UID];
const UNPRIVILEGED_USER_ARGS = [
  ["--userns-block-fd", `${FD.idMapsWritten}`, "--info-fd", `${FD.info}`],
  ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"],
].flat();

/** `/dev` and `/` are tmpfs mounts, so a command could otherwise exhaust memory by writing to them. */
const REMOUNT_READ_ONLY_ARGS = ["--remount-ro", "/dev", "--remount-ro", "/"];

const KIB_PER_GIB = 1024 * 1024;

/** Process count, memory per process, file size and core dump size. A lower limit on the host takes precedence. */
const ULIMITS = ["-u 2048", `-d ${8 * KIB_PER_GIB}`, `-f ${4 * KIB_PER_GIB}`, "-c 0"];

/**
 * Runs in the sandbox before the command. It listens on the sandbox's loopback and sends the listening sockets to Claw
 * over IPC, which avoids both a relay process and a socket file.
 */
const SEND_LISTENERS_SCRIPT = `
  const ports = process.argv.slice(1).map(Number);
  (function listenOnNextPort(port = ports.pop()) {
    if (!port) process.exit();
    const server = net.createServer().listen(port, "127.0.0.1", () => process.send(port, server, () => listenOnNextPort()));
  })()`;

function buildHostScript({ hasTerminal, shouldDropPrivileges }: BubblewrapOptions): string {
  // Makes the OOM killer choose a command over Claw or Redis.
  const lines = ["echo 1000 2>/dev/null >/proc/self/oom_score_adj", "umask 022"];
  // The watchdog: if Claw exits during bubblewrap's startup, its child would otherwise wait forever for its parent.
  lines.push(`{ read -r -u ${FD.watchdog} || kill -KILL 0; } &`, `exec ${FD.watchdog}<&-`);
  if (!hasTerminal) {
    // Node's pipes are sockets, which programs cannot open as /dev/stdout. `cat` interposes real pipes.
    lines.push("exec < <(exec cat) > >(exec cat) 2> >(exec cat >&2)");
    if (shouldDropPrivileges) lines.push("chmod 666 /proc/self/fd/{0,1,2}");
  }
  const info = shouldDropPrivileges ? `${FD.info}>/dev/null` : "";
  return [...lines, `exec bwrap --args ${FD.options} --json-status-fd ${FD.status} "$@" ${info}`].join("\n");
}

function buildSandboxScript(options: BubblewrapOptions): string {
  const ports = [...(options.ports?.keys() ?? [])].join(" ");
  return [
    ports && `NODE_CHANNEL_FD=${FD.channel} ${SANDBOX_NODE_PATH} -e '${SEND_LISTENERS_SCRIPT}' ${ports} || exit`,
    ...ULIMITS.map((limit) => `ulimit ${limit} 2>/dev/null`),
    // Waits for the command script and reads all of it into REPLY.
    `read -r -N ${2 ** 30} -u ${FD.command}`,
    // Closes the descriptors shared with Claw, and any that Claw inherited from its parent.
    "cd /proc/self/fd && for fd in *; do ((fd > 2)) && exec {fd}>&-; done; cd /",
    'eval "$REPLY"',
  ].join("\n");
}

/** Returns `args` for the bash process that execs bubblewrap, and `bwrapArgs`, which bubblewrap reads from a pipe. */
export function buildCommandLine(options: BubblewrapOptions): { args: string[]; bwrapArgs: string[] } {
  const { shouldDropPrivileges, mounts } = options;
  const sandboxArgv = ["/bin/bash", "--norc", "-c", buildSandboxScript(options), "sandbox"];
  return {
    args: [
      "--norc",
      "-c",
      buildHostScript(options),
      "sandbox",
      ...(shouldDropPrivileges ? DROP_PRIVILEGES_ARGV : []),
      ...sandboxArgv,
    ],
    bwrapArgs: [
      ...ISOLATION_ARGS,
      ...(shouldDropPrivileges ? UNPRIVILEGED_USER_ARGS : CURRENT_USER_ARGS),
      ...mounts,
      ...REMOUNT_READ_ONLY_ARGS,
      "--chdir",
      "/",
    ],
  };
}

const quoteShellWords = (words: readonly string[]): string =>
  words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");

/** Returns the script that is sent to the waiting sandbox. The braces prevent a partly received script from running. */
export function buildCommandScript({ argv, cwd, env, stdio }: BubblewrapCommand): string {
  const variables = Object.entries(env).map((pair) => pair.join("="));
  // Some programs, such as ripgrep, read stdin instead of files if it is a pipe.
  const input = stdio && stdio.stdin === undefined ? "</dev/null" : "";
  return `{ cd -- ${quoteShellWords([cwd])} || exit; export ${quoteShellWords(variables)}; exec ${quoteShellWords(argv)} ${input}; }`;
}
