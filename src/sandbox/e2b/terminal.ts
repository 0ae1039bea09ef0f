import type { Sandbox as Remote } from "e2b";
import { waitForExitCode } from "./process.ts";

const getTerminalSize = () => ({ cols: process.stdout.columns || 80, rows: process.stdout.rows || 24 });

/** Attaches this process's terminal to a shell in the sandbox until the shell exits. */
export async function attachTerminal(remote: Remote, cwd: string, signal?: AbortSignal): Promise<number> {
  const { stdin, stdout } = process;
  const shell = await remote.pty.create({
    ...getTerminalSize(),
    cwd,
    timeoutMs: 0,
    onData: (data) => void stdout.write(data),
  });
  // Each keystroke is a separate request, so requests are serialized. Errors are ignored: `waitForExitCode` reports a
  // terminated shell.
  let requestQueue: Promise<unknown> = Promise.resolve();
  const enqueueRequest = (request: () => Promise<unknown>) => {
    requestQueue = requestQueue.then(request).catch(() => {});
  };
  const sendInput = (keys: Buffer) => enqueueRequest(() => remote.pty.sendInput(shell.pid, keys));
  const sendEof = () => sendInput(Buffer.from("\x04"));
  const sendResize = () => enqueueRequest(() => remote.pty.resize(shell.pid, getTerminalSize()));
  const killShell = () => enqueueRequest(() => remote.pty.kill(shell.pid));
  if (signal?.aborted) killShell();
  signal?.addEventListener("abort", killShell);
  if (stdin.isTTY) stdin.setRawMode(true);
  stdin.on("data", sendInput).on("end", sendEof).resume();
  stdout.on("resize", sendResize);
  try {
    return await waitForExitCode(shell);
  } finally {
    signal?.removeEventListener("abort", killShell);
    stdout.off("resize", sendResize);
    stdin.off("data", sendInput).off("end", sendEof).pause();
    if (stdin.isTTY) stdin.setRawMode(false);
  }
}
