import { randomUUID } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { execa } from "execa";
import { expect, it } from "vitest";

function readEnviron(pid: string) {
  try {
    return readFileSync(`/proc/${pid}/environ`, "utf8");
  } catch {
    return "";
  }
}

it("leaves no process running if Claw is killed while bubblewrap waits for its id maps", async () => {
  const script = `const { BubblewrapProcess } = await import("./src/sandbox/local/bubblewrap.ts");
    new BubblewrapProcess({ mounts: [], shouldDropPrivileges: true });
    setImmediate(() => setImmediate(() => {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
      process.kill(process.pid, "SIGKILL");
    }));`;
  const marker = randomUUID();
  const options = { env: { PATH: `${process.env.PATH}:/${marker}` }, reject: false };
  const { signal } = await execa(process.execPath, ["--input-type=module", "-e", script], options);
  expect(signal).toBe("SIGKILL");
  await expect.poll(() => readdirSync("/proc").filter((pid) => readEnviron(pid).includes(marker))).toEqual([]);
});
