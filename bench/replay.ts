import { mkdir, mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { execa } from "execa";
import { launchClaw } from "../fakes/claw.ts";
import { callTool } from "../fakes/model/steps.ts";
import { ISSUE, parseApprovedTree } from "../fakes/sample-project.ts";

/** Published releases that fix a bug and include a test for it. */
const FIXES = [
  ["minimist", "1.2.7", "1.2.8"],
  ["minimist", "1.2.5", "1.2.6"],
  ["shell-quote", "1.7.2", "1.7.3"],
  ["qs", "6.10.2", "6.10.3"],
  ["qs", "6.11.1", "6.11.2"],
  ["traverse", "0.6.7", "0.6.8"],
];

type Files = Record<string, string>;

export async function downloadRelease(name: string, version: string): Promise<Files> {
  const directory = await mkdtemp(join(tmpdir(), "claw-package-"));
  try {
    const { stdout: tarball } = await execa({ cwd: directory })`npm pack --silent ${name}@${version}`;
    const root = join(directory, "files");
    await mkdir(root);
    await execa({ cwd: root })`tar xzf ../${tarball} --strip-components 1`;
    const files: Files = {};
    for (const entry of await readdir(root, { recursive: true, withFileTypes: true })) {
      const path = join(entry.parentPath, entry.name);
      if (entry.isFile()) files[relative(root, path)] = await readFile(path, "utf8");
    }
    return files;
  } finally {
    await rm(directory, { recursive: true });
  }
}

/** Returns the release's manifest with tape as its only script, and only the devDependencies that its tests require. */
export function buildTestOnlyManifest(files: Files): string {
  const manifest = JSON.parse(files["package.json"]);
  const tests = Object.entries(files).flatMap(([path, text]) => (path.startsWith("test/") ? [text] : []));
  const isRequiredByTests = ([name]: [string, unknown]) => tests.some((text) => text.includes(`require('${name}`));
  const devDependencies = Object.fromEntries(Object.entries(manifest.devDependencies).filter(isRequiredByTests));
  return JSON.stringify({ ...manifest, scripts: { test: "tape 'test/*.js'" }, devDependencies }, null, 2);
}

/** The fake model writes the release's code and tests. Claw performs installation, verification, approval and push. */
async function replayFix(name: string, from: string, to: string) {
  const [before, after] = await Promise.all([downloadRelease(name, from), downloadRelease(name, to)]);
  const changed = Object.keys(after).filter((path) => /^(?!dist\/).*\.js$/.test(path) && after[path] !== before[path]);
  const claw = await launchClaw({
    files: { ...before, "package.json": buildTestOnlyManifest(after) },
    issues: [ISSUE],
  });
  try {
    claw.model.enqueueSteps(
      "implementer",
      changed.map((path) => callTool("write", { path, content: after[path] })),
    );
    const startTime = performance.now();
    await claw.postComment(1, "/claw fix");
    const proposal = claw.getProposal(1);
    const seconds = (performance.now() - startTime) / 1000;
    await claw.approveProposal(1);

    const [{ head }] = claw.repo.listPullRequests();
    const pushed =
      claw.repo.getTreeSha(head.sha) === parseApprovedTree(proposal) &&
      changed.every((path) => String(claw.repo.readFile(head.sha, path)) === after[path]);
    const checks = proposal.body.split("\n").filter((line) => /^- (New tests|Tests) /.test(line));
    console.error([`${name} ${from} to ${to}: ${seconds.toFixed(1)} s`, ...checks].join("\n"));
    return { pushed, proved: proposal.body.includes("**Fails before and passes after.**") };
  } finally {
    await claw.close();
  }
}

/** Requires the npm registry. The baseline is the count of replayed fixes. This does not measure a model's ability. */

export default async function replayFixes() {
  const results = [];
  for (const [name, from, to] of FIXES) results.push(await replayFix(name, from, to));
  return ["proved", "pushed"].map((figure) => ({
    name: `replay-${figure}`,
    ours: results.filter((result) => result[figure]).length,
    baseline: FIXES.length,
    unit: "fixes",
  }));
}
