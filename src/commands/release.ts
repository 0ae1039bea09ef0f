import { mergeMethodSchema } from "../github/mergeability.ts";
import { mergeWorkflow } from "../workflows/release/merge.ts";
import { requireVersion } from "../workflows/release/version.ts";
import { releaseWorkflow } from "../workflows/release/workflow.ts";
import { extractOption, splitFirstLine } from "./arguments.ts";
import { type Command, requirePullRequest, type StartDependencies, startRun } from "./command.ts";

export const mergeCommand: Command<StartDependencies<typeof mergeWorkflow>> = {
  name: "merge",
  usage: `[--method ${mergeMethodSchema.options.join("|")}]`,
  summary: "Propose merging this pull request at its current head, once checks and reviews pass",
  role: "write",
  allowsLabel: true,
  workflows: [mergeWorkflow],
  async handle(context) {
    const { number } = requirePullRequest(context);
    const method = extractOption(context.args, "method", mergeMethodSchema.options).value;
    return startRun(context, mergeWorkflow, { title: `Merge #${number}`, input: { number, method }, items: [number] });
  },
};

export const releaseCommand: Command<StartDependencies<typeof releaseWorkflow>> = {
  name: "release",
  usage: "VERSION",
  summary: "Propose the version bump and changelog, then the tag and release",
  role: "write",
  workflows: [releaseWorkflow],
  async handle(context) {
    const version = requireVersion(splitFirstLine(context.args)[0]);
    return startRun(context, releaseWorkflow, { title: `Release ${version}`, input: { version } });
  },
};
