import { launchClaw } from "../fakes/claw.ts";
import { callTool } from "../fakes/model/steps.ts";
import { createProject, generateFiles } from "../fakes/sample-project.ts";
import { computeMedian } from "./sandboxes/timing.ts";

const FILE_COUNT = 5000;
const SAMPLE_COUNT = 21;
const TARGET_MS = 50;
const FILE_PATH = "src/0/0.js";

/**
 * Measures the median time from a model's tool call to its next request, in a complete run on `FILE_COUNT` files in the
 * local sandbox. It includes the call, checkpoint, transcript, budget and the fake model's HTTP handling. The baseline
 * is `TARGET_MS`.
 */
export default async function measureToolCalls() {
  const claw = await launchClaw(createProject(generateFiles(FILE_COUNT)));
  await using _cleanup = { [Symbol.asyncDispose]: () => claw.close() };
  const samplesByTool: Record<string, number[]> = {};
  let previousCall: { name: string; time: number } | undefined;
  const createTimedStep = (name: string, args: object) => () => {
    if (previousCall) {
      samplesByTool[previousCall.name] ??= [];
      samplesByTool[previousCall.name].push(performance.now() - previousCall.time);
    }
    previousCall = { name, time: performance.now() };
    return callTool(name, args);
  };
  for (let iteration = 0; iteration < SAMPLE_COUNT; iteration++) {
    claw.model.enqueueSteps(
      "implementer",
      createTimedStep("read", { path: FILE_PATH }),
      createTimedStep("shell", { command: "true" }),
      createTimedStep("edit", { path: FILE_PATH, old: `= ${iteration};`, new: `= ${iteration + 1};` }),
      createTimedStep("write", { path: "notes.txt", content: `${iteration}\n` }),
    );
  }
  claw.model.enqueueSteps("implementer", createTimedStep("read", { path: FILE_PATH }));
  await claw.postComment(1, "/claw fix");
  if (!claw.getProposal(1).body.includes(`= ${SAMPLE_COUNT};`))
    throw new Error("The edits did not reach the proposal.");
  return Object.entries(samplesByTool).map(([name, samples]) => ({
    name: `tool-call-${name}`,
    ours: Math.round(computeMedian(samples)),
    baseline: TARGET_MS,
    unit: "ms",
  }));
}
