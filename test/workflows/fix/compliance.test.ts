import { describe, expect, it } from "vitest";
import { callFinish, callTool } from "../../../fakes/model/steps.ts";
import { parseSettings } from "../../../src/config/settings.ts";
import { selectComplianceTools } from "../../../src/workflows/fix/compliance-tools.ts";
import { findMissingLicenseHeaders } from "../../../src/workflows/fix/license-headers.ts";
import { createUntestedProject, getLastRun } from "../../coding/support.ts";
import { startClaw } from "../../support/claw.ts";

describe("compliance checks", () => {
  it("request a missing license header, report the audit, and store npm's SBOM", async () => {
    const manifest = { name: "widgets", version: "1.0.0", dependencies: { gear: "file:gear" } };
    const files = {
      "package.json": JSON.stringify(manifest),
      "gear/package.json": JSON.stringify({ name: "gear", version: "2.0.0" }),
    };
    const settings = "setup: 'true'\ncompliance:\n  spdx: MIT\n  sbom: true\n  audit: echo 1 advisory; exit 1\n";
    const claw = await startClaw(createUntestedProject(files, settings));
    const createWriteSteps = (content: string) => [callTool("write", { path: "mul.js", content }), callFinish({})];
    claw.model.enqueueSteps(
      "implementer",
      ...createWriteSteps("1;\n"),
      ...createWriteSteps("// SPDX-License-Identifier: MIT\n1;\n"),
    );
    await claw.postComment(1, "/claw fix --tier small");

    expect(claw.model.listTurns("implementer").at(-1).message).toMatch(/mul\.js[\s\S]*SPDX-License-Identifier: MIT/);
    const { body } = claw.getProposal(1);
    expect(body).toContain("in 2 rounds: no objection");
    expect(body).toMatch(/Dependency audit.*ended with status 1[\s\S]*1 advisory/);
    expect(body).toContain("**SBOM** (`npm sbom`): 1 component.");
    expect(body).toContain("**1 file changed**");
    const journal = await claw.services.runs.getJournal((await getLastRun(claw)).id).read();
    const sbom = JSON.parse(journal.find(({ name }) => name?.includes("sbom")).text);
    expect(sbom.components).toMatchObject([{ name: "gear", version: "2.0.0" }]);
  });

  it.each([
    ["a.c", "/* SPDX-License-Identifier: MIT */", 0],
    ["a.py", "#!/usr/bin/env python\r\n+# SPDX-License-Identifier: MIT\r", 0],
    ["a.ts", "// SPDX-License-Identifier: MIT-0", 1],
    ["a.go", "package a", 1],
    ["a.json", "{}", 0],
  ])("read the header of %s", (path, text, expectedCount) => {
    const patch = `diff --git a/${path} b/${path}\n@@ -0,0 +1 @@\n+${text}\n`;
    const file: any = { path, status: "added", mode: "100644", additions: 1, patch };
    expect(findMissingLicenseHeaders([file], "MIT")).toHaveLength(expectedCount);
    expect(findMissingLicenseHeaders([{ ...file, status: "modified" }], "MIT")).toEqual([]);
  });

  it("use one tool for each ecosystem in the repository", () => {
    const names = selectComplianceTools("audit", new Set(["package.json", "pnpm-lock.yaml", "go.mod"])).map(
      ({ name }) => name,
    );
    expect(names).toEqual(["pnpm audit", "govulncheck"]);
  });

  it("reject a setting with an invalid type or license id", () => {
    expect(() => parseSettings("compliance:\n  audit: [npm]")).toThrow(/compliance\.audit.*shell command/);
    expect(() => parseSettings("compliance:\n  spdx: MIT; GPL")).toThrow(/compliance\.spdx.*SPDX/);
  });
});
