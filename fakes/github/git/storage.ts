import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

// Enforces the push rules that need the pushed objects. The server passes the pusher's permissions as variables.
const PRE_RECEIVE_HOOK = `#!/bin/sh
while read -r old new ref; do
  if [ -n "$ONLY_REFS" ]; then
    case " $ONLY_REFS " in *" $ref "*) ;; *) echo "error: permission denied for $ref"; exit 1 ;; esac
  fi
  if [ "$ref" = "$PROTECTED_REF" ]; then echo "error: GH006: Protected branch update failed for $ref."; exit 1; fi
  case "$new" in *[!0]*) ;; *) continue ;; esac
  [ -n "$NO_WORKFLOWS" ] || continue
  file=$( {
    git log --format= --name-only "$new" --not --all -- .github/workflows
    git diff --name-only HEAD "$new" -- .github/workflows
    case "$old" in *[!0]*) git diff --name-only "$old" "$new" -- .github/workflows ;; esac
  } | head -n 1)
  if [ -n "$file" ]; then
    echo "refusing to allow a GitHub App to create or update workflow \\\`$file\\\` without \\\`workflows\\\` permission"
    exit 1
  fi
done
`;

const buildGitConfig = (hooks: string) => `[core]
  hooksPath = ${JSON.stringify(hooks)}
  quotePath = false
  fsync = none
[gc]
  auto = 0
[receive]
  autogc = false
  hideRefs = refs/pull
[uploadpack]
  allowAnySHA1InWant = true
  allowFilter = true
`;

/** The temporary directory for the bare repositories, with a git configuration that is isolated from the user's. */
export class GitStorage {
  #root?: string;

  get root() {
    if (!this.#root) {
      this.#root = mkdtempSync(join(tmpdir(), "fake-github-"));
      const hooks = join(this.#root, "hooks");
      mkdirSync(hooks);
      writeFileSync(join(hooks, "pre-receive"), PRE_RECEIVE_HOOK, { mode: 0o755 });
      writeFileSync(join(this.#root, "config"), buildGitConfig(hooks));
    }
    return this.#root;
  }

  get env() {
    return {
      PATH: process.env.PATH,
      LC_ALL: "C",
      GIT_CONFIG_NOSYSTEM: "1",
      GIT_CONFIG_GLOBAL: join(this.root, "config"),
    };
  }

  async remove() {
    if (this.#root) await rm(this.#root, { recursive: true, force: true, maxRetries: 3 });
  }
}
