import { launchClaw } from "../fakes/claw.ts";
import { callTool } from "../fakes/model/steps.ts";
import { createProject, FIX, generateFiles } from "../fakes/sample-project.ts";

const FILE_COUNT = 1000;

/**
 * Measures the sandbox traffic of a repeated test run after an edit. The baseline is calculated, not measured: ClawCode
 * uploads the repository for each test run, using one sandbox call per file plus two.
 */
export default async function measureTestRerun() {
  const options = createProject(generateFiles(FILE_COUNT));
  const claw = await launchClaw(options);
  const traffic = { calls: 0, bytes: 0 };
  const { sandboxes } = claw.services;
  const createSandbox = sandboxes.create.bind(sandboxes);
  sandboxes.create = async (owner) => {
    const sandbox = await createSandbox(owner);
    const uploads = {
      run: (_, runOptions) => runOptions?.stdin,
      writeFile: (_, content) => content,
      readFile: () => "",
    };
    for (const [method, getUploadedContent] of Object.entries<any>(uploads)) {
      const original = sandbox[method].bind(sandbox);
      sandbox[method] = (...args) => {
        traffic.calls++;
        traffic.bytes += Buffer.byteLength(getUploadedContent(...args) ?? "");
        return original(...args);
      };
    }
    return sandbox;
  };

  try {
    const samples = [];
    const runTests = () => {
      samples.push({ ...traffic });
      return callTool("shell", { command: "sh check.sh" });
    };
    claw.model.enqueueSteps("implementer", runTests, callTool("shell", { command: FIX }), runTests, runTests);
    await claw.postComment(1, "/claw fix");
    const [, before, after] = samples;
    const contents = Object.values<string>(options.files);
    return [
      { name: "test-rerun", ours: after.calls - before.calls, baseline: contents.length + 2, unit: "sandbox calls" },
      {
        name: "test-rerun-upload",
        ours: after.bytes - before.bytes,
        baseline: contents.join("").length,
        unit: "bytes",
      },
    ];
  } finally {
    await claw.close();
  }
}
