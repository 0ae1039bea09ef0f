import { expect, test } from "vitest";
import { REPO, startClaw } from "../../support/claw.ts";
import { DASHBOARD_ENV, PASSWORD, postForm, signIn } from "./support.ts";

const TITLES = { 1: "Export drops the last row", 2: "Export drops the last row", 11: "Login loops", 12: "Login loops" };
const ISSUES = Object.entries(TITLES).map(([number, title]) => ({
  number: Number(number),
  title,
  body: `${title} on every attempt.`,
  author: "outsider",
}));

test("finds an issue's history, and reports outcomes, health and cost truthfully", async () => {
  const claw = await startClaw({ issues: ISSUES, env: { ...DASHBOARD_ENV, CLAW_PRICES: "another-model=1/1/1" } });
  const fetchPage = await signIn(claw);
  const readText = async (path: string) => (await fetchPage.text(path)).replace(/<[^>]+>/g, " ").replace(/\s+/g, " ");
  await claw.postComment(1, "/claw triage");
  await claw.postComment(11, "/claw triage #12", "triager");
  const [undoneId, skippedId] = [1, 11].map((number) => claw.getProposal(number).id);
  await claw.approveProposal(1);
  await claw.postComment(1, `/claw undo ${undoneId}`);
  await claw.github.actAs("maintainer").addLabels(REPO, 12, "claw:hold");
  await claw.approveProposal(11);

  expect(await readText(`/proposals/${undoneId}`)).toMatch(/ undone acme.*Export drops the last row on every attempt/);
  expect(await readText(`/proposals/${skippedId}`)).toContain("Nothing was done");

  const countRuns = async (query: string) =>
    (await fetchPage.text(`/runs?${query}`)).match(/href="\/runs\//g)?.length ?? 0;
  const queries = ["", "q=widgets%231", "q=login+TRIAGER", "kind=undo", "state=failed", "to=2020-01-01", "from=x&q=("];
  expect(await Promise.all(queries.map(countRuns))).toEqual([3, 2, 1, 1, 0, 0, 0]);
  expect(await readText("/runs?q=login")).toMatch(/Login loops.*acme\/widgets#11 triager/);
  expect(await fetchPage.text("/runs?q=login&page=9")).toContain('href="?q=login&amp;page=1">Go to the first page');
  const history = await readText("/ledger?q=%2312");
  expect(history).toContain("approved by maintainer");
  expect(history).not.toContain("Export");
  expect((await readText("/ledger?kind=reopen&state=done")).match(/is open again|is closed/g)).toEqual([
    "is open again",
  ]);

  expect(await readText("/statistics")).toMatch(/open 4 .*closed 0 undone 1 .*omit [\d,]+ tokens of models/);
  expect(await readText("/")).toMatch(/GitHub ok .*Model ok /);
  claw.model.injectFault({ path: "/responses", answer: { status: 401, body: { error: { message: "Bad key" } } } });
  await claw.postComment(11, "/claw triage #1");
  expect(await readText("/")).toMatch(/Failing: Model\. Held up: .*Model failing .*last error just now : .*API key/);

  const deepLink = "/runs?q=login&state=done";
  const [, next] = /name="next"[^>]* value="([^"]*)"/.exec(await (await fetch(`${claw.url}${deepLink}`)).text());
  const response = await postForm(`${claw.url}/sign-in`, { password: PASSWORD, next: next.replaceAll("&amp;", "&") });
  expect(response.headers.get("location")).toBe(deepLink);
});
