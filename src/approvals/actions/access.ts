import { type Access, DEFAULT_ACCESS } from "../../github/client.ts";

/** The default permissions without the write guard. Only the approval gate may use it. */
export const GATE_ACCESS: Access = { guarded: false, permissions: DEFAULT_ACCESS.permissions };

/** For actions that push, merge or release. */
export const CONTENTS_ACCESS: Access = {
  guarded: false,
  permissions: { ...DEFAULT_ACCESS.permissions, contents: "write" },
};

/** For an action whose commit has other workflow files than the default branch. */
export const WORKFLOWS_ACCESS: Access = {
  guarded: false,
  permissions: { ...CONTENTS_ACCESS.permissions, workflows: "write" },
};
