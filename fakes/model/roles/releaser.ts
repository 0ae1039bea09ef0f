import { callFinish, callTool } from "../steps.ts";
import type { Turn } from "../turn.ts";

/** Sets the version in package.json, if there is one, and puts a heading at the top of the changelog. */
export default (turn: Turn) => {
  const version = /^Version: (\S+)$/m.exec(turn.task)[1];
  const notes = `- This is version ${version}.`;
  const command = `[ ! -f package.json ] || sed -i -E '0,/"version": *"[^"]*"/s//"version": "${version}"/' package.json
    { printf '## ${version}\\n\\n%s\\n' '${notes}'; cat CHANGELOG.md 2>/dev/null; } > /tmp/log; cp /tmp/log CHANGELOG.md`;
  if (turn.calls.length === 0) return callTool("shell", { command });
  return callFinish({ title: `Release ${version}`, summary: "Set the version and began a changelog entry.", notes });
};
