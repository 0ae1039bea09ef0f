// The fake GitHub state that 1.jsonl.gz was recorded against. Changing it invalidates that fixture.
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { launchClaw, REPO } from "../../../fakes/claw.ts";

const FILES = {
  ".github/claw.yml": "test: sh test.sh\n",
  "add.sh": "echo $(($1 - $2))\n",
  "test.sh": '[ "$(sh add.sh 1 0)" = 1 ]\n',
};

const ISSUES = ["add subtracts", "Crash", "Crash", "Slow", "Slow"].map((title, index) => ({
  number: index + 1,
  title,
  body: `Report ${index + 1}.`,
  author: "outsider",
  createdAt: `2024-01-0${index + 1}T00:00:00Z`,
}));

/** A stored change refers to its base commit, so that commit's SHA must be reproducible. */
async function createRepository(): Promise<string> {
  const cwd = await mkdtemp(join(tmpdir(), "claw-"));
  for (const [path, text] of Object.entries(FILES)) {
    await mkdir(dirname(join(cwd, path)), { recursive: true });
    await writeFile(join(cwd, path), text);
  }
  const identity = Object.entries({ NAME: "Claw", EMAIL: "claw@example.com", DATE: "2024-01-01T00:00:00Z" });
  const env = Object.fromEntries(
    ["AUTHOR", "COMMITTER"].flatMap((role) => identity.map(([name, value]) => [`GIT_${role}_${name}`, value])),
  );
  const git = execa({ cwd, env: { ...env, GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" } });
  await git`git init -b main`;
  await git`git add .`;
  await git`git commit -m Start`;
  return cwd;
}

export async function launchBasicEnvironment() {
  const from = await createRepository();
  return launchClaw({ repos: { [REPO]: { from } }, issues: ISSUES }).finally(() => rm(from, { recursive: true }));
}
