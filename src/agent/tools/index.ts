import type { Tool } from "../tool.ts";
import { type CommandOptions, createCommandTools } from "./commands.ts";
import { createEditingTools } from "./editing.ts";
import { createReadTool, createSearchTool } from "./reading.ts";
import { createCheckpointRunner, type OpenWorkspace, type SaveCheckpoint, TextFileReader } from "./workspace-access.ts";

/** Tools for roles that may read code but not run or modify it. */
export const createReadOnlyTools = (open: OpenWorkspace): Tool[] => [
  createReadTool(new TextFileReader(open)),
  createSearchTool(open),
];

export function createCodingTools(
  open: OpenWorkspace,
  options: CommandOptions & { saveCheckpoint?: SaveCheckpoint } = {},
): Tool[] {
  const files = new TextFileReader(open);
  const runCommand = createCheckpointRunner(open, options.saveCheckpoint);
  return [
    createReadTool(files),
    createSearchTool(open),
    ...createEditingTools(runCommand, files),
    ...createCommandTools(runCommand, options),
  ];
}
