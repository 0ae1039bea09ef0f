import { afterAll, beforeAll, beforeEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { createGitFixture } from "../../fakes/git-repositories.ts";
import { startModel } from "../../fakes/model/index.ts";
import implementer from "../../fakes/model/roles/implementer.ts";
import { fillDefaults } from "../../fakes/model/schema.ts";
import { createTestSandboxProvider } from "../../fakes/sandbox.ts";
import { Conversation } from "../../src/agent/conversation.ts";
import { ModelClient } from "../../src/agent/model-client.ts";
import { type Tool, ToolError } from "../../src/agent/tool.ts";
import { createCodingTools, createReadOnlyTools } from "../../src/agent/tools/index.ts";
import { PACKAGE_REGISTRIES } from "../../src/sandbox/sandbox.ts";
import { Workspace } from "../../src/sandbox/workspace/workspace.ts";
import { createMemoryHost } from "./memory-host.ts";

const git = createGitFixture();
const sandboxes = createTestSandboxProvider();
let workspace: Workspace;
beforeAll(async () => {
  const { mirror, base } = git.createRepository(String.raw`
    mkdir -p src/deep
    printf '#!/bin/sh\necho old\n' >run.sh; chmod +x run.sh
    printf 'const a = 1;\nconst b = 22;\n' >src/app.js
    echo 'const c = 3;' >src/deep/café.js
    printf 'one\r\ntwo\r\n' >dos.txt
    seq -f 'line %g' 1000 >long.txt
    head -c 9 /dev/zero >image.png`);
  workspace = await Workspace.checkout(await sandboxes.provider.create("run-1"), mirror, { commit: base });
});
afterAll(async () => {
  await sandboxes.close();
  git.close();
});

const openWorkspace = async () => workspace;

function callTool(tools: Tool[], name: string, args: object) {
  const tool = tools.find(({ definition }) => definition.name === name);
  const { run } = tool.prepareCall(JSON.stringify(fillDefaults(tool.definition.parameters, args)));
  return run({ signal: new AbortController().signal, callId: "call-1" });
}
const callCodingTool = (name: string, args = {}, options = {}, openTarget = openWorkspace) =>
  callTool(createCodingTools(openTarget, options), name, args);
const runShell = (command: string, options = {}) => callCodingTool("shell", { command }, options);

describe("read", () => {
  it("numbers lines, and reports the next line of a long file", async () => {
    expect(await callCodingTool("read", { path: "dos.txt" })).toBe("1\tone\n2\ttwo\n");
    expect(await callCodingTool("read", { path: "long.txt", from: 5, lines: 1 })).toBe(
      "5\tline 5\n[The file has 1000 lines. Continue from 6.]",
    );
  });

  it.each([
    [{ path: "nowhere.js" }, "does not exist"],
    [{ path: "src" }, "To list a directory"],
    [{ path: "image.png" }, "binary"],
    [{ path: "dos.txt", from: 9 }, "ends at line 2"],
  ])("throws a hint for %j", async (args, expectedHint) => {
    await expect(callCodingTool("read", args)).rejects.toMatchObject({
      name: "ToolError",
      message: expect.stringContaining(expectedHint),
    });
  });
});

describe("search", () => {
  it("finds lines and lists files", async () => {
    expect(await callCodingTool("search", { pattern: "= \\d{2}" })).toBe("src/app.js:2:const b = 22;");
    for (const path of ["src", "*.js", "src/**/*.js"]) {
      expect(await callCodingTool("search", { path })).toBe("src/app.js\nsrc/deep/café.js");
    }
  });

  it("never interprets a pattern as an option or a command", async () => {
    expect(await callCodingTool("search", { pattern: "--help'; echo $(id)" })).toBe("Nothing found.");
    await expect(callCodingTool("search", { pattern: "(" })).rejects.toThrow("Correct the pattern");
  });

  it("stops at 200 matches", async () => {
    expect(await callCodingTool("search", { pattern: "^line" })).toMatch(/line 200\n\[There are more/);
  });
});

describe("tools that change files", () => {
  beforeEach(() => workspace.reset());

  it("edit preserves the mode and the line endings", async () => {
    expect(await callCodingTool("edit", { path: "run.sh", old: "old", new: "new" })).toBe("Edited run.sh at line 2.");
    await callCodingTool("edit", { path: "dos.txt", old: "one\ntwo", new: "1\n2" });
    expect(await runShell("./run.sh; cat -A dos.txt")).toBe("new\n1^M$\n2^M$\n[Exit code 0]");
  });

  it("edit uses cached content for a file that the agent has read or edited", async () => {
    const tools = createCodingTools(openWorkspace);
    await callTool(tools, "read", { path: "src/app.js" });
    const readFile = vi.spyOn(workspace.sandbox, "readFile");
    onTestFinished(() => readFile.mockRestore());
    await callTool(tools, "edit", { path: "src/app.js", old: "= 1", new: "= 3" });
    await callTool(tools, "edit", { path: "src/app.js", old: "= 22", new: "= 44" });
    expect(readFile).not.toHaveBeenCalled();
    expect(await runShell("cat src/app.js")).toBe("const a = 3;\nconst b = 44;\n[Exit code 0]");
  });

  it("edit rereads a file whose cached content is stale", async () => {
    const tools = createCodingTools(openWorkspace);
    const editAfterCommand = async (command: string, old: string) => {
      await workspace.run(command);
      return callTool(tools, "edit", { path: "dos.txt", old, new: old.toUpperCase() });
    };
    await callTool(tools, "read", { path: "dos.txt" });
    expect(await editAfterCommand("sed -i 1izero dos.txt", "one")).toBe("Edited dos.txt at line 2.");
    await editAfterCommand("echo three >>dos.txt", "three");
    expect(await callCodingTool("read", { path: "dos.txt" })).toBe("1\tzero\n2\tONE\n3\ttwo\n4\tTHREE\n");
    await expect(editAfterCommand("rm dos.txt", "two")).rejects.toThrow("does not exist");
  });

  it("write creates directories, accepts any file name, and preserves line endings", async () => {
    await callCodingTool("write", { path: "-new dir/$(x).txt", content: "fresh\n" });
    await callCodingTool("write", { path: "dos.txt", content: "a\nb\r\nc" });
    expect(await runShell("cat -A dos.txt")).toBe("a^M$\nb^M$\nc\n[Exit code 0]");
    expect(await callCodingTool("search", { pattern: "fresh" })).toBe("-new dir/$(x).txt:1:fresh");
    await expect(callCodingTool("write", { path: "src" })).rejects.toThrow(/Could not write src: .*directory/);
  });

  it("shell interleaves stderr, strips colors, and reports the exit code", async () => {
    expect(await runShell(String.raw`echo a; printf '\e[31mb\e[0m\n' >&2; echo c; exit 3`)).toBe(
      "a\nb\nc\n[Exit code 3]",
    );
    expect(await runShell("if then")).toContain("syntax error");
  });

  it("shell truncates long output in the middle", async () => {
    const output = await runShell("seq 100000");
    expect(output).toMatch(/^1\n2\n[\s\S]*\n100000\n\[Exit code 0]$/);
    expect(output.length).toBeLessThan(17_000);
  });

  it("checkpoints a command that times out", async () => {
    const changes = [];
    const saveCheckpoint = async (change) => changes.push(change);
    const output = await callCodingTool("shell", { command: "touch made; sleep 600", seconds: 1 }, { saveCheckpoint });
    expect(output).toContain("Stopped after 1 s");
    expect(changes).toEqual([await workspace.captureChange()]);
  });

  it("warns the model if its change is too large to save", async () => {
    expect(await runShell("truncate -s 30M huge.bin")).toMatch(/Not saved: .*\.gitignore/);
  });

  it("authorizes a command before starting a sandbox", async () => {
    const authorizeCommand = ({ command, callId }) => Promise.reject(new ToolError(`Denied ${command} (${callId})`));
    const supervisor = { rules: "", authorizeCommand };
    const failToOpen = () => Promise.reject(new Error("started"));
    for (const name of ["shell", "install"]) {
      await expect(callCodingTool(name, { command: "make" }, { supervisor }, failToOpen)).rejects.toThrow(
        "Denied make (call-1)",
      );
    }
  });

  it("allows the package registries only for install", async () => {
    const hostLists = [];
    const run = (command, { hosts }) => hostLists.push(hosts) && workspace.run(command);
    for (const name of ["shell", "install"]) {
      await callCodingTool(name, { command: "true" }, { hosts: ["example.test"] }, async (): Promise<any> => ({ run }));
    }
    expect(hostLists).toEqual([["example.test"], [...PACKAGE_REGISTRIES, "example.test"]]);
  });

  it("are checkpointed before their result is in the transcript", async () => {
    const model = await startModel();
    onTestFinished(() => model.close());
    const host = createMemoryHost();
    const checkpoints = [];
    const saveCheckpoint = async (change) => void checkpoints.push({ change, lastEntryType: host.entries.at(-1).type });
    const role = {
      name: "loop/rules",
      output: z.object({}),
      tools: createCodingTools(openWorkspace, { saveCheckpoint }),
    };
    model.enqueueSteps(role.name, implementer);

    await new Conversation(new ModelClient(model), host, role).ask("task", "Do:\n```sh\necho hi > hi.txt\n```");
    expect(await callCodingTool("read", { path: "hi.txt" })).toBe("1\thi\n");
    expect(checkpoints).toEqual([{ change: await workspace.captureChange(), lastEntryType: "reply" }]);
    // The request limit is 12,000 bytes. A role's prompt uses about 4,000, in addition to its schema and task.
    expect(model.requests[0].bytes).toBeLessThan(5_500);
  });
});

it("limits the read-only tools to read and search", () => {
  expect(createReadOnlyTools(openWorkspace).map(({ definition }) => definition.name)).toEqual(["read", "search"]);
});
