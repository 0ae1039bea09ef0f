import { cp, mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { REPO } from "../../fakes/claw.ts";
import { spawnClaw } from "../../fakes/claw-process.ts";
import { startTestEnvironment } from "../../fakes/environment.ts";
import { WEBHOOK_PATH } from "../../src/app/probot.ts";

const REPORT = { title: "The parser crashes on an empty file", body: "parse('') throws a TypeError in tokenize." };
const ISSUES = [
  { number: 1, ...REPORT },
  { number: 2, title: "Add a dark theme", body: "For the evenings." },
  { number: 3, ...REPORT },
].map((issue) => ({ ...issue, author: "outsider", state: "open", createdAt: `2026-01-0${issue.number}T00:00:00Z` }));

// The variables that `npm run` sets would point the inner npm back at the checkout.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(config_(local_)?prefix|package)/.test(name)),
);
const runCommand = async (cwd: string, program: string, ...args: string[]) =>
  (await execa(program, args, { cwd, env, extendEnv: false })).stdout;

let directory: string;
let source: string;

/** A repository of the working tree as it stands, with nothing built or installed. */
beforeAll(async () => {
  directory = await mkdtemp(join(tmpdir(), "claw-"));
  source = join(directory, "source");
  const files = await runCommand(".", "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard");
  for (const file of files.split("\0").filter(Boolean)) await cp(file, join(source, file));
  await runCommand(source, "git", "init", "-q");
  await runCommand(source, "git", "add", ".");
  await runCommand(
    source,
    "git",
    "-c",
    "user.name=Test",
    "-c",
    "user.email=test@example.com",
    "commit",
    "-qm",
    "Source",
  );
}, 120_000);

afterAll(() => rm(directory, { recursive: true, force: true }), 120_000);

it.each([
  [
    "a tarball",
    async () => join(directory, await runCommand(".", "npm", "pack", "--silent", "--pack-destination", directory)),
  ],
  ["a git URL", async () => `git+file://${source}`],
])("installs from %s, and sweeps and serves there", async (name, specifier) => {
  const home = join(directory, name);
  await mkdir(home);
  await writeFile(join(home, "package.json"), "{}");
  await runCommand(home, "npm", "install", "--prefer-offline", "--no-audit", await specifier());
  const claw = join(home, "node_modules/.bin/claw");

  expect(await runCommand(home, claw, "--version")).toBe(JSON.parse(await readFile("package.json", "utf8")).version);
  await writeFile(join(home, "issues.json"), JSON.stringify(ISSUES.map(({ author, ...issue }) => issue)));
  const { clusters } = JSON.parse(await runCommand(home, claw, "sweep", "issues.json", "--json"));
  expect(clusters).toMatchObject([{ members: [1, 3] }]);

  const environment = await startTestEnvironment({ env: { CLAW_DASHBOARD_PASSWORD: "a long password" } });
  onTestFinished(environment.close);
  const repo = environment.github.getRepo(REPO);
  repo.seedItems(ISSUES);
  const server = await spawnClaw("serve", environment.variables, undefined, claw);
  onTestFinished(() => server.stop("SIGKILL"));
  environment.github.hooks.url = `${server.url}${WEBHOOK_PATH}`;

  // A bare triage searches in the worker thread, with the weights, and judges with a prompt.
  await environment.github.actAs("maintainer").createComment(REPO, 3, "/claw triage");
  const getThreadText = () =>
    repo
      .listComments(3)
      .map(({ body }) => body)
      .join("\n");
  await expect.poll(getThreadText).toContain("as a duplicate of #1");
  await environment.github.actAs("maintainer").createComment(REPO, 3, /^\/claw approve \w+$/m.exec(getThreadText())[0]);
  await expect.poll(() => repo.getCanonicalNumber(3)).toBe(1);

  const [styles] = /\/assets\/[\w.-]+\.css/.exec(await (await fetch(server.url)).text());
  expect((await fetch(`${server.url}${styles}`)).headers.get("content-type")).toContain("text/css");
  const doctor = await execa(claw, ["doctor"], {
    cwd: home,
    env: { PATH: env.PATH, ...environment.variables },
    extendEnv: false,
  });
  expect(doctor.stdout).toContain("No faults.");
  expect(await server.stop()).toBe(0);
});
