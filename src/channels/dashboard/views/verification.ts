import { html } from "hono/html";
import { formatVerdictHeadline, listChecks } from "../../../coding/verification/messages.ts";
import type { CommandReport } from "../../../coding/verification/report.ts";
import type { Verification } from "../../../coding/verification/verdict.ts";
import { type Html, renderBadge } from "./components.ts";
import { renderMarkdown } from "./markdown.ts";

/** Renders the verdict, and each check with its output. */
export function renderVerification(verification: Verification, repoUrl: string): Html {
  const checks = listChecks(verification).map(([name, report]) =>
    renderCheck(
      name,
      report,
      verification.stages.some(({ withoutFix }) => withoutFix === report),
    ),
  );
  return html`<div class="card verification">${renderMarkdown(formatVerdictHeadline(verification), repoUrl)}${checks}</div>`;
}

function renderCheck(name: string, { command, outcome, output }: CommandReport, isFailureExpected: boolean): Html {
  const badge = renderBadge(isFailureExpected && outcome === "failed" ? "failed as expected" : outcome);
  return html`<details><summary>${name} ${badge}</summary><pre>$ ${command}${"\n"}${output}</pre></details>`;
}
