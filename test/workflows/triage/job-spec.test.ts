import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { stringify } from "yaml";
import { generateJobFile } from "../../../src/workflows/triage/job-spec/generate.ts";
import { parseJobFile } from "../../../src/workflows/triage/job-spec/parse.ts";
import { deriveRestrictions } from "../../../src/workflows/triage/job-spec/restrictions.ts";
import { createYamlArbitrary } from "../../config/arbitraries.ts";
import { FUZZ_OPTIONS, markdownArbitrary } from "../../markdown/arbitraries.ts";

const REQUIRED_KEYS = "repo: acme/widgets\ncluster_id: c\nmode: plan\nallowed_actions: [comment]";
const parseLines = (lines) => parseJobFile(`---\n${REQUIRED_KEYS}\n${lines}\n---\n`, "job.md");
const parseKeys = (keys) => parseJobFile(`---\n${stringify(keys)}---\n`, "job.md");

const PERMISSIVE_JOB = {
  repo: "acme/widgets",
  cluster_id: "c",
  mode: "autonomous",
  allowed_actions: ["comment", "label", "close", "merge", "fix", "raise_pr"],
  candidates: [1],
  triage_policy: "low_signal_prs",
  allow_instant_close: true,
  allow_fix_pr: true,
  allow_merge: true,
  allow_post_merge_close: true,
  allow_low_signal_pr_close: true,
  allow_broad_fix_artifacts: true,
};

describe("parseJobFile", () => {
  it("accepts every item reference format, and returns the body as guidance", () => {
    const items = 'candidates: ["#1", 2, "3", "#1", "Acme/Widgets#4", "https://github.com/acme/widgets/pull/5"]';
    const text = `\uFEFF---\n${REQUIRED_KEYS}\ncanonical:\n${items}\n---\n\nLook.\n\n---\n#6\n`.replaceAll(
      "\n",
      "\r\n",
    );
    expect(parseJobFile(text, "a.md")).toMatchObject({
      job: { canonical: [], candidates: [1, 2, 3, 4, 5], body: "Look.\n\n---\n#6", path: "a.md" },
      notices: [],
    });
  });

  it("gives a notice, not an error, for each of Clownfish's other keys", () => {
    const keys = [
      ...["overlap_policy", "import_security_policy", "existing_overlap_refs", "security_signal_refs", "rebase_only"],
      ...["allowed_fix_files", "expected_head_sha", "expected_head_shas", "repair_strategy", "target_checkout"],
      ...["require_external_merge_preflight", "force_fresh_repair", "clawsweeper_report_repo"],
    ];
    expect(parseLines(keys.map((key) => `${key}: x`).join("\n"))).toMatchObject({
      ok: true,
      notices: keys.map((key) => `Claw ignores the key \`${key}\`.`),
    });
  });

  it("accepts the unquoted refs that Clownfish's auto-merge generator writes", () => {
    expect(parseLines("candidates:\n  - #12\nsource: pr_automerge").job.candidates).toEqual([12]);
  });

  it.each([
    ["blocked_action: [close]", "`blocked_action` is not a known key. Did you mean `blocked_actions`?"],
    ["requireHumanFor: [close]", "Did you mean `require_human_for`?"],
    ["blocked_actions: [clsoe]", "Did you mean `close`?"],
    ["candidates:\n  - #12", "Line 7: YAML reads an unquoted `#12` as a comment"],
    ["canonical: #12", "unquoted `#12`"],
    ["candidates: [1, #12]", "unquoted `#12`"],
    ["candidates:\n  #12", "unquoted `#12`"],
    ["notes: keep #12 open", "unquoted `#12`"],
    ['candidates: ["other/repo#1"]', "`candidates[0]` must be an issue or pull request"],
    ["allow_merge: maybe", "`allow_merge` must be `true` or `false`"],
    ["target_branch: --upload-pack=x", "must be a branch name"],
    [`candidates: [${Array.from({ length: 200 }, (_, i) => i + 1)}]\ncanonical: [201]`, "names 201 items"],
    ["x".repeat(300_000), "longer than 256,000 characters"],
  ])("rejects invalid input %#", (lines, expectedError) => {
    expect(parseLines(lines)).toMatchObject({ ok: false, problems: [expect.stringContaining(expectedError)] });
  });

  it("reports every missing key", () => {
    expect(parseJobFile("---\n---\n", "a.md").problems).toEqual(
      ["repo", "cluster_id", "mode", "allowed_actions"].map((key) => `\`${key}\` is missing.`),
    );
    expect(parseJobFile("# Notes", "a.md").problems).toEqual([expect.stringContaining("front matter")]);
  });

  it.each([
    [{ allowed_actions: ["close"] }, "`comment` is not allowed"],
    [{ candidates: [] }, "there are none"],
    [{ require_human_for: ["close"] }, "rules it out"],
    [{ blocked_actions: ["merge"] }, "`merge` is both allowed and blocked"],
    [{ maintainer_close_refs: [9] }, "names #9"],
  ])("gives a notice for %j", (keys, notice) => {
    expect(parseKeys({ ...PERMISSIVE_JOB, ...keys }).notices).toEqual([expect.stringContaining(notice)]);
  });

  it("returns a job spec or errors for any input", async () => {
    const property = fc.property(createYamlArbitrary(["candidates", "notes", "allow_merge", "other"]), (lines) => {
      const parsed = parseLines(lines);
      return parsed.ok ? parsed.job.candidates.every(Number.isInteger) : parsed.problems.length > 0;
    });
    await fc.assert(property, FUZZ_OPTIONS);
  });
});

describe("deriveRestrictions", () => {
  const listGranted = (keys) =>
    Object.entries(deriveRestrictions(parseKeys({ ...PERMISSIVE_JOB, ...keys }).job))
      .filter(([, value]) => value === true)
      .map(([name]) => name);
  const CLOSES = ["canCloseNow", "canCloseAfterMerge", "canCloseLowSignal"];
  const FIXES = ["canFix", "canFixBroadly"];
  const ALL = ["canComment", "canLabel", ...CLOSES, ...FIXES];

  it.each([
    [{}, []],
    [{ mode: "plan" }, ALL],
    [{ mode: "execute" }, FIXES],
    [{ security_sensitive: true }, ALL],
    [{ allowed_actions: [] }, ALL],
    [{ blocked_actions: ["comment"] }, ["canComment", ...CLOSES]],
    [{ blocked_actions: ["label", "force_push"] }, ["canLabel"]],
    [{ blocked_actions: ["raise_pr"] }, FIXES],
    [{ require_human_for: ["Close", "merge"] }, CLOSES],
    [{ require_human_for: ["broad code delta"] }, ["canFixBroadly"]],
    [{ allow_instant_close: undefined }, ["canCloseNow"]],
    [{ allow_post_merge_close: undefined }, ["canCloseAfterMerge"]],
    [{ allow_low_signal_pr_close: undefined }, ["canCloseLowSignal"]],
    [{ triage_policy: undefined }, ["canCloseLowSignal"]],
    [{ allow_fix_pr: undefined }, FIXES],
  ])("%j denies %j", (keys, denied) => {
    expect(listGranted(keys).sort()).toEqual(ALL.filter((name) => !denied.includes(name)).sort());
  });

  it("waits for the fix to merge unless the job waives that", () => {
    expect(listGranted({ require_fix_before_close: true })).toContain("requiresFixBeforeClose");
    expect(listGranted({ require_fix_before_close: true, allow_unmerged_fix_close: true })).not.toContain(
      "requiresFixBeforeClose",
    );
  });
});

it("generates a valid job file for any titles", async () => {
  const property = fc.property(markdownArbitrary, (title) => {
    const members = [3, 7].map((number) => ({ number, title: `${title}\nallow_merge: true` }));
    const { name, text } = generateJobFile({ repo: "acme/widgets", canonical: 3, members });
    expect(parseJobFile(text, name)).toMatchObject({
      job: { canonical: [3], candidates: [3, 7], allow_instant_close: true, allow_merge: false, body: "" },
      notices: [],
    });
  });
  await fc.assert(property, { ...FUZZ_OPTIONS, numRuns: 50 });
});
