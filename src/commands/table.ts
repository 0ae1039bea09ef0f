import { approveCommand, rejectCommand, undoCommand } from "./approval.ts";
import { similarCommand, sweepCommand } from "./backlog.ts";
import { closeCommand } from "./close.ts";
import { askCommand, auditCommand, fixCommand, planCommand } from "./coding.ts";
import type { Command, CommandContext } from "./command.ts";
import { distinctCommand } from "./distinct.ts";
import { createHelpCommand } from "./help.ts";
import { forgetCommand, lessonsCommand, rememberCommand } from "./lessons.ts";
import { addressReviewCommand, fixCiCommand, rebaseCommand, reviewCommand } from "./pull-request.ts";
import { mergeCommand, releaseCommand } from "./release.ts";
import { resumeCommand, steerCommand, stopCommand } from "./run-control.ts";
import { explainCommand, pendingCommand, statusCommand } from "./status.ts";
import { linkCommand, unlinkCommand } from "./telegram-link.ts";
import { triageCommand } from "./triage.ts";
import { verifyCommand } from "./verify.ts";

const COMMAND_TABLE = [
  triageCommand,
  similarCommand,
  sweepCommand,
  verifyCommand,
  distinctCommand,
  closeCommand,

  fixCommand,
  planCommand,
  askCommand,
  auditCommand,

  reviewCommand,
  fixCiCommand,
  addressReviewCommand,
  rebaseCommand,
  mergeCommand,
  releaseCommand,

  rememberCommand,
  forgetCommand,
  lessonsCommand,

  approveCommand,
  rejectCommand,
  undoCommand,

  statusCommand,
  pendingCommand,
  explainCommand,
  steerCommand,
  stopCommand,
  resumeCommand,
  linkCommand,
  unlinkCommand,
];

/** The intersection of the dependencies that the commands declare. */
export type CommandDependencies = (typeof COMMAND_TABLE)[number]["handle"] extends (
  context: CommandContext<infer Dependencies>,
) => unknown
  ? Dependencies
  : never;

/** Every command. The parser, the permission check, help, the manual, Telegram's menu and the workers read this list. */
export const COMMANDS: Command<CommandDependencies>[] = [...COMMAND_TABLE, createHelpCommand(() => COMMANDS)];
