import { randomUUID } from "node:crypto";
import { Readable } from "node:stream";
import { CommandExitError, type CommandHandle, type Sandbox as Remote } from "e2b";
import type { Invocation } from "../invocation.ts";
import { getHeadTailBytes, OutputCollector } from "../output.ts";
import type { InputData, RunOptions, RunResult } from "../sandbox.ts";
import { retryOnRateLimit } from "./api.ts";

const UPLOAD_TIMEOUT_MS = 10 * 60_000;
/** How long a command may take to exit after SIGTERM before its whole sandbox is killed. */
const KILL_GRACE_MS = 20_000;

/**
 * E2B neither limits output nor kills a command's children, so this script does both. Its input is passed in variables,
 * which need no quoting. A child that left the process group is identified by its CLAW_COMMAND variable.
 */
const SUPERVISOR_SCRIPT = `
words=()
for ((i = 0; i < CLAW_WORDS; i++)); do name=CLAW_WORD_$i; words+=("\${!name}"); done
id=$CLAW_ID input=$CLAW_INPUT directory=$CLAW_DIRECTORY
# Each stream goes through a filter that forwards its head immediately and its tail at end of file.
ends='stdbuf -o0 head -c $0; exec tail -c $(($0 + 1))'
exec 3> >(exec setsid sh -c "$ends" "$CLAW_STDOUT_END"); out=$!
exec 4> >(exec setsid sh -c "$ends" "$CLAW_STDERR_END" >&2 3>&-); err=$!
exec >/dev/null 2>&1
unset "\${!CLAW_@}"

# Fails if there are no orphans.
kill_orphans() {
  orphans=$(grep -lszxF "CLAW_COMMAND=$id" /proc/[0-9]*/environ | cut -d/ -f3)
  [ -n "$orphans" ] && { kill -KILL $orphans || true; }
}

finish() {
  trap '' TERM
  # $! is the command, unless the signal arrived before it started.
  [ $! = $err ] || kill -KILL -- $! -$!
  for _ in {1..50}; do kill_orphans || break; done
  exec 3>&- 4>&-
  [ "$input" = /dev/null ] || rm -f "$input"
  # A process has an empty environ during exec, so the search repeats for up to 10 s while the output is open.
  set -m
  { for _ in {1..100}; do sleep 0.1; kill_orphans; done; kill -KILL -- -$out -$err; } &
  set +m
  wait $out $err
  kill -KILL -- -$!
  exit $1
}

trap 'finish 143' TERM
(cd -- "$directory" && CLAW_COMMAND=$id exec env --default-signal=INT,QUIT -- "\${words[@]}") <"$input" >&3 2>&4 3>&- 4>&- &
wait $!
finish $?`;

/** Returns the exit code of `handle`. The SDK throws on a non-zero one. */
export async function waitForExitCode(handle: CommandHandle<string | undefined>): Promise<number> {
  try {
    return (await handle.wait()).exitCode;
  } catch (error) {
    if (error instanceof CommandExitError) return error.exitCode;
    throw error;
  }
}

export async function uploadFile(remote: Remote, path: string, content: InputData): Promise<void> {
  // The SDK reports an error of the source only as a failed request.
  let sourceError: unknown;
  const openBody = () =>
    typeof content === "function"
      ? Readable.from(content(), { objectMode: false }).on("error", (error) => {
          if (error.name !== "AbortError") sourceError = error;
        })
      : new Blob([Buffer.from(content)]);
  await retryOnRateLimit(() =>
    // The SDK applies `requestTimeoutMs` only to a body that is not a stream.
    remote.files.write(path, openBody(), {
      requestTimeoutMs: UPLOAD_TIMEOUT_MS,
      signal: AbortSignal.timeout(UPLOAD_TIMEOUT_MS),
    }),
  ).catch((error: unknown) => Promise.reject(sourceError ?? error));
}

async function prepareSupervisorEnv(remote: Remote, invocation: Invocation, options: RunOptions) {
  const id = randomUUID();
  const input = options.stdin === undefined ? "/dev/null" : `/tmp/.claw-input-${id}`;
  if (options.stdin !== undefined) await uploadFile(remote, input, options.stdin);
  // Claw's own timer normally ends the command. This timeout applies if Claw has crashed.
  const timeoutArgv = [
    "/usr/bin/setsid",
    "/usr/bin/timeout",
    "--signal=KILL",
    `${(invocation.timeoutMs + KILL_GRACE_MS) / 1000}`,
  ];
  const words = [...Object.entries(invocation.env).map((pair) => pair.join("=")), ...timeoutArgv, ...invocation.argv];
  return {
    ...Object.fromEntries(words.map((word, index) => [`CLAW_WORD_${index}`, word])),
    CLAW_WORDS: String(words.length),
    CLAW_ID: id,
    CLAW_INPUT: input,
    CLAW_DIRECTORY: invocation.cwd,
    CLAW_STDOUT_END: String(options.onLine ? Number.MAX_SAFE_INTEGER : getHeadTailBytes(options)),
    CLAW_STDERR_END: String(getHeadTailBytes(options)),
  };
}

/** Runs a command under the supervisor. The command has exited by the time this resolves or rejects. */
export async function runProcess(remote: Remote, invocation: Invocation, options: RunOptions): Promise<RunResult> {
  const { signal } = options;
  const envs = await prepareSupervisorEnv(remote, invocation, options);
  const output = new OutputCollector(options);
  const controller = new AbortController();
  const listenerErrors: unknown[] = [];

  const wrapListener = (listener: (chunk: Buffer) => void) => (text: string) => {
    try {
      if (listenerErrors.length === 0) listener(Buffer.from(text));
    } catch (error) {
      listenerErrors.push(error);
      controller.abort();
    }
  };
  const streams = { onStdout: wrapListener(output.onStdout), onStderr: wrapListener(output.onStderr) };

  signal?.throwIfAborted();
  const handle = await retryOnRateLimit(() =>
    remote.commands.run(SUPERVISOR_SCRIPT, { background: true, timeoutMs: 0, retainOutput: false, envs, ...streams }),
  );
  const killSandbox = () => remote.kill().catch(() => false);
  const sendSigterm = () => remote.commands.run(`kill -TERM ${handle.pid} || true`).catch(killSandbox);
  const abortCommand = () => controller.abort();
  const timers = [setTimeout(() => controller.abort("timeout"), invocation.timeoutMs)];
  let termination: Promise<unknown> | undefined;
  const stopCommand = () => {
    termination = sendSigterm();
    timers.push(setTimeout(() => void killSandbox().then(() => handle.disconnect()), KILL_GRACE_MS));
  };
  if (controller.signal.aborted) stopCommand();
  controller.signal.addEventListener("abort", stopCommand);
  signal?.addEventListener("abort", abortCommand);
  if (signal?.aborted) abortCommand();
  try {
    const exitCode = await waitForExitCode(handle);
    signal?.throwIfAborted();
    if (listenerErrors.length > 0) throw listenerErrors[0];
    return output.toResult(controller.signal.reason === "timeout" ? "timeout" : exitCode);
  } catch (error) {
    // A lost connection does not kill the command.
    abortCommand();
    throw error;
  } finally {
    signal?.removeEventListener("abort", abortCommand);
    for (const timer of timers) clearTimeout(timer);
    await termination;
  }
}
