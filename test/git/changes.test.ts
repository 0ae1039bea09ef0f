import { afterAll, beforeAll, beforeEach, describe, expect, it } from "vitest";
import { createGitFixture } from "../../fakes/git-repositories.ts";
import type { ChangeSet } from "../../src/git/change-set.ts";
import { computeChange, importChange } from "../../src/git/changes.ts";
import { rebaseChange } from "../../src/git/merge.ts";

const fixture = createGitFixture();
afterAll(fixture.close);

describe("importChange", () => {
  const repo = fixture.createRepository("echo 1 >a");
  const SHELL_FUNCTIONS = String.raw`
    blob=$(echo x | git hash-object -w --stdin)
    file() { printf '100644 blob %s\t%b\n' "$1" "$2"; }
    directory() { printf '040000 tree %s\t%s\n' "$1" "$2"; }`;

  /** Builds a change to the tree that `script` prints, as a sandbox could return it. */
  function buildChange(script: string) {
    const tree = repo.runShell(`${SHELL_FUNCTIONS}\n${script}`);
    const pack = repo.runShellRaw("git pack-objects -q --revs --stdout", `${tree}\n`).toString("base64");
    return { base: repo.base, tree, pack };
  }

  it.each([
    ["a .git directory", "directory $(file $blob config | git mktree) .GiT | git mktree", "hasDotgit"],
    ["a .. path component", "directory $(file $blob x | git mktree) .. | git mktree", "hasDotdot"],
    ["a duplicate entry", "{ file $blob b; file $blob b; } | git mktree", "duplicateEntries"],
    ["an empty directory", "directory $(git mktree </dev/null) hidden | git mktree", "that its diff does not show"],
    ["a name that is not UTF-8", String.raw`file $blob 'caf\351' | git mktree`, "not valid UTF-8"],
    ["too many files", "for i in {0..3000}; do file $blob $i; done | git mktree", "3,000 files"],
    [
      "one file under many names",
      "b=$(head -c 1M /dev/zero | git hash-object -w --stdin); for i in {0..20}; do file $b $i; done | git mktree",
      "20 MB",
    ],
  ])("rejects %s", async (_, script, expectedMessage) => {
    await expect(importChange(repo.mirror, buildChange(script))).rejects.toMatchObject({
      name: "UserError",
      message: expect.stringContaining(expectedMessage),
    });
  });

  it("rejects small deltas that inflate beyond the limit, before storing any object", async () => {
    const change = buildChange(
      "for i in {1..9}; do file $({ head -c 4M /dev/zero; echo $i; } | git hash-object -w --stdin) $i; done | git mktree",
    );
    expect(change.pack.length).toBeLessThan(20_000);
    await expect(importChange(repo.mirror, change)).rejects.toThrow("20 MB");
    await expect(repo.mirror.resolveTree(change.tree)).rejects.toThrow();
  });

  it("rejects a truncated pack, and a pack that lacks the tree", async () => {
    const change = buildChange("file $blob cut | git mktree");
    await expect(importChange(repo.mirror, { ...change, pack: change.pack.slice(0, 40) })).rejects.toThrow("corrupt");
    await expect(importChange(repo.mirror, { ...change, tree: repo.base })).rejects.toThrow("tree is missing");
  });
});

describe("rebaseChange", () => {
  const repo = fixture.createRepository("seq 20 >a");
  const mirror = fixture.createMirrorCache().getMirror(repo.remote);
  let change: ChangeSet;
  beforeAll(async () => {
    const oldBase = repo.createCommit("touch dropped-later");
    const edited = repo.createCommit("sed -i 's/^2$/two/' a");
    await repo.mirror.fetchCommit(edited);
    change = await computeChange(repo.mirror, oldBase, edited);
  });
  beforeEach(() => void repo.runShell(`git checkout -qf -B rewritten ${repo.base}`));

  it("reapplies a change across a rename and a rewritten history", async () => {
    const newBase = repo.createCommit("sed -i 's/^19$/nineteen/' a; mv a b");
    const tree = repo.runShell("sed -i 's/^2$/two/' b; git add -A; git write-tree");
    const rebased: any = await rebaseChange(mirror, change, newBase);
    expect(rebased.change).toMatchObject({ base: newBase, tree });
    await importChange(repo.mirror, rebased.change);
  });

  it("returns the conflicting paths", async () => {
    expect(await rebaseChange(mirror, change, repo.createCommit("sed -i 's/^2$/deux/' a"))).toEqual({
      conflicts: ["a"],
    });
  });
});
