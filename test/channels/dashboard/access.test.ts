import { expect, test } from "vitest";
import { createUntestedProject, FIX, fenceShellScript } from "../../coding/support.ts";
import { startClaw } from "../../support/claw.ts";
import { createCrashReports, createIssue } from "../../workflows/triage/support.ts";
import { DASHBOARD_ENV, extractSignedPath, PASSWORD, PUBLIC_URL, postForm, signIn } from "./support.ts";

const fetchStatus = async (claw, path: string, options?) => (await fetch(`${claw.url}${path}`, options)).status;

test("serves no dashboard or metrics by default, and adds no link to a proposal", async () => {
  const claw = await startClaw({ issues: createCrashReports(1, 2) });
  await claw.postComment(1, "/claw triage #2");
  const { id, body } = claw.getProposal(1);
  expect(body).not.toContain("/p/");
  for (const path of ["/", "/runs", "/ledger", `/proposals/${id}`, `/p/${id}`, "/metrics"]) {
    expect([path, await fetchStatus(claw, path)]).toEqual([path, 404]);
  }
  expect((await postForm(`${claw.url}/sign-in`, { password: "" })).status).toBe(404);
});

test("signs the operator in and out, and invalidates every session when the password changes", async () => {
  const claw = await startClaw({ env: DASHBOARD_ENV });
  for (const path of ["/", "/runs", "/runs/r1", "/runs/r1/1-0", "/proposals", "/proposals/p1", "/ledger"]) {
    expect([path, await fetchStatus(claw, path, { headers: { cookie: "claw-session=guess" } })]).toEqual([path, 401]);
  }
  const submitSignIn = (fields, headers?) => postForm(`${claw.url}/sign-in`, fields, headers);
  const failedSignIn = await submitSignIn({ password: `${PASSWORD}!` });
  expect([failedSignIn.status, failedSignIn.headers.get("set-cookie")]).toEqual([401, null]);
  expect((await submitSignIn({ password: "x".repeat(5000) })).status).toBe(413);

  const successfulSignIn = await submitSignIn({ password: PASSWORD, next: "/ledger" }, { origin: PUBLIC_URL });
  expect(successfulSignIn.headers.get("location")).toBe("/ledger");
  expect(successfulSignIn.headers.get("set-cookie")).toMatch(
    /^claw-session=[\w-]{43};.* HttpOnly; Secure; SameSite=Lax$/,
  );
  for (const next of ["//example.com", "/\\example.com", "https://example.com"]) {
    expect((await submitSignIn({ password: PASSWORD, next })).headers.get("location")).toBe("/");
  }

  const [fetchInFirstSession, fetchInSecondSession] = [await signIn(claw), await signIn(claw)];
  const { status, headers } = await fetchInFirstSession("/");
  expect([status, headers.get("cache-control")]).toEqual([200, "no-store"]);
  expect(headers.get("content-security-policy")).toMatch(/^default-src 'none'(?!.*unsafe)/);
  await fetchInFirstSession("/sign-out", { method: "POST", redirect: "manual" });
  expect([(await fetchInFirstSession("/")).status, (await fetchInSecondSession("/")).status]).toEqual([401, 200]);

  claw.variables.CLAW_DASHBOARD_PASSWORD = "another long password";
  await claw.restart();
  expect((await fetchInSecondSession("/")).status).toBe(401);
  expect(JSON.stringify(claw.logs)).not.toContain(PASSWORD);
});

test("rate-limits concurrent sign-in attempts without ending existing sessions", async () => {
  const claw = await startClaw({ env: DASHBOARD_ENV });
  const fetchPage = await signIn(claw);
  const submitPassword = (password: string) => postForm(`${claw.url}/sign-in`, { password });
  const responses = await Promise.all(Array.from({ length: 14 }, (_, index) => submitPassword(`guess ${index}`)));
  expect(responses.filter(({ status }) => status === 401)).toHaveLength(9);
  const limitedResponse = await submitPassword(PASSWORD);
  expect([
    limitedResponse.status,
    limitedResponse.headers.has("retry-after"),
    limitedResponse.headers.has("set-cookie"),
  ]).toEqual([429, true, false]);
  expect((await fetchPage("/")).status).toBe(200);
});

test("a signed link shows only its own proposal, is read-only, and ends with a rejection, expiry or uninstall", async () => {
  const securityReport = createIssue(3, { title: "Remote code execution on save", labels: ["security"] });
  const issues = [
    ...createCrashReports(1, 2),
    securityReport,
    createIssue(4, { title: "Slow" }),
    createIssue(5, { title: "Slow" }),
  ];
  const claw = await startClaw({ issues, telegram: true, env: { CLAW_PUBLIC_URL: PUBLIC_URL } });
  await claw.postComment(1, "/claw triage #2 #3");
  await claw.postComment(4, "/claw triage #5");
  const [proposal, otherProposal] = [claw.getProposal(1), claw.getProposal(4)];
  const link = extractSignedPath(proposal.body);
  const cards = claw.telegram.listMessages("maintainer").map(({ html }) => html);
  expect(cards.join()).toContain(`href="${PUBLIC_URL}${link}"`);
  expect(cards.join()).toContain("Excluded as security-sensitive");

  const response = await fetch(`${claw.url}${link}`);
  const page = await response.text();
  expect(page).toContain(`/claw approve ${proposal.id}`);
  expect(page).not.toMatch(/#3\b|issues\/3|Remote code|security|href="\/(?!assets)|<form/);
  expect([response.headers.get("set-cookie"), response.headers.get("referrer-policy")]).toEqual([null, "same-origin"]);

  for (const path of [
    link.replace(proposal.id, otherProposal.id),
    link.slice(0, -1),
    `/p/${proposal.id}`,
    "/",
    "/runs",
  ]) {
    expect([path, await fetchStatus(claw, path)]).toEqual([path, 404]);
  }
  expect(await fetchStatus(claw, link, { method: "POST" })).toBe(404);
  await claw.waitUntilIdle();
  expect(claw.listGatedWrites()).toEqual([]);

  await claw.postComment(4, "/claw reject");
  expect(await fetchStatus(claw, extractSignedPath(otherProposal.body))).toBe(410);
  await claw.postComment(4, "/claw close #5 --duplicate-of #4");
  const appliedProposal = (await claw.services.proposals.listByThread(claw.repo.id, 4))[0];
  const appliedLink = extractSignedPath(claw.services.pageLinks.createUrl(appliedProposal));
  expect([appliedProposal.status, await fetchStatus(claw, appliedLink)]).toEqual(["applied", 200]);

  const expiredProposal = await claw.services.proposals.update(proposal.id, () => ({
    createdAt: Date.now() - 8 * 24 * 3600_000,
  }));
  const expiredResponse = await fetch(claw.services.pageLinks.createUrl(expiredProposal).replace(PUBLIC_URL, claw.url));
  expect(expiredResponse.status).toBe(410);
  expect(await expiredResponse.text()).not.toContain("Crash");

  claw.repo.uninstall();
  await claw.waitUntilIdle();
  expect(await fetchStatus(claw, appliedLink)).toBe(404);
});

test("the proposal page shows all of a diff that is too long for a comment", async () => {
  const claw = await startClaw({ ...createUntestedProject(), env: DASHBOARD_ENV });
  await claw.postComment(
    1,
    `/claw fix --tier small\n${fenceShellScript(`${FIX}\nseq -f 'line number %g of a long file' 4000 > long.txt`)}`,
  );
  const { body } = claw.getProposal(1);
  expect(body).toContain("This is too long for a comment");
  expect(body).not.toContain("line number 4000 ");
  const page = await (await fetch(`${claw.url}${extractSignedPath(body)}`)).text();
  expect(page.match(/<code>line number \d+ of/g)).toHaveLength(4000);
});
