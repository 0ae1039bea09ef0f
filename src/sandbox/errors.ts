import * as messages from "./messages.ts";
import { SandboxFileError } from "./sandbox.ts";

export const createMissingFileError = (path: string): SandboxFileError =>
  new SandboxFileError("missing", messages.formatMissingFile(path));

export const createFileTooLargeError = (path: string, maxBytes: number): SandboxFileError =>
  new SandboxFileError("too-large", messages.formatFileTooLarge(path, maxBytes));

export const createUnusableFileError = (path: string, reason: string): SandboxFileError =>
  new SandboxFileError("unusable", messages.formatUnusableFile(path, reason));
