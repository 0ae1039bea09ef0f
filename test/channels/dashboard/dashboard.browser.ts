import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { REPO, startClaw } from "../../support/claw.ts";
import { DEVICE_PROFILES, launchChromium, signInWithBrowser } from "./browser.ts";
import { createXssProject, DASHBOARD_ENV, extractSignedPath, XSS_FIX_COMMAND, XSS_TITLE } from "./support.ts";

let browser;
beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser.close());

/** `violations` collects CSP errors, uncaught exceptions, dialogs and cross-origin requests, which are aborted. */
async function openTab(claw, options) {
  const context = await browser.newContext(options);
  onTestFinished(() => context.close());
  const page = await context.newPage();
  page.setDefaultTimeout(60_000);
  const violations: string[] = [];
  page.on("console", (line) => line.type() === "error" && !line.text().includes("401") && violations.push(line.text()));
  page.on("pageerror", (error) => violations.push(error.message));
  page.on("dialog", (dialog) => violations.push(dialog.message()));
  await context.route(
    (url) => url.origin !== claw.url,
    (route) => violations.push(route.request().url()) && route.abort(),
  );
  return { page, violations };
}

test("escapes XSS titles on every page, and fits phone and desktop viewports in both color schemes", async () => {
  const claw = await startClaw(createXssProject());
  await claw.postComment(1, "/claw triage #2");
  await claw.postComment(3, XSS_FIX_COMMAND);
  const runs = (await claw.services.runs.list()).map(({ id }) => `/runs/${id}`);
  const proposals = [1, 3]
    .map(claw.getProposal)
    .flatMap(({ id, body }) => [`/proposals/${id}`, extractSignedPath(body)]);
  const backgrounds = [];
  for (const options of [DEVICE_PROFILES.desktop, { ...DEVICE_PROFILES.phone, colorScheme: "dark" }]) {
    const { page, violations } = await openTab(claw, options);
    await signInWithBrowser(page, `${claw.url}${runs[1]}`);
    expect(await page.locator("article h3").first().textContent()).toBe(XSS_TITLE.replace("\u202e", ""));
    const [firstBox, secondBox] = await Promise.all(
      (await page.locator("article").all()).map((card) => card.boundingBox()),
    );
    expect([secondBox.y, secondBox.x > firstBox.x + firstBox.width]).toEqual([firstBox.y, true]);

    for (const path of ["/", "/proposals", "/runs", "/ledger", ...runs, ...proposals]) {
      await page.goto(`${claw.url}${path}`);
      const measurements = await page.evaluate(`({
        title: document.title.endsWith(" · Claw"),
        injectedCount: document.querySelectorAll("main :is(img, script, b, [onclick], [href^=javascript])").length,
        width: document.documentElement.scrollWidth,
      })`);
      expect({ path, ...measurements }).toEqual({ path, title: true, injectedCount: 0, width: options.viewport.width });
    }
    backgrounds.push(await page.evaluate("getComputedStyle(document.body).backgroundColor"));
    expect(violations).toEqual([]);
  }
  expect(backgrounds).toEqual(["rgb(246, 246, 244)", "rgb(17, 19, 21)"]);
}, 240_000);

test("a run's page updates until the run ends without a reload, and keeps open elements open", async () => {
  const claw = await startClaw(createXssProject());
  const { page, violations } = await openTab(claw, DEVICE_PROFILES.desktop);
  await signInWithBrowser(page, claw.url);
  const heldRequest = claw.model.injectFault({ path: "/responses", hold: "before" });
  await claw.github.actAs("maintainer").createComment(REPO, 3, XSS_FIX_COMMAND);
  await heldRequest.reached;
  await page.locator("section", { hasText: "In progress" }).locator("a.title").click();
  await page.locator("#head .badge", { hasText: "running" }).waitFor();
  await page.evaluate("window.isSamePage = true");

  heldRequest.release();
  await page.getByText("Fails before and passes after").waitFor();
  await page.locator(".added .hljs-keyword", { hasText: "const" }).waitFor();
  await page.locator("summary", { hasText: "Tests without the fix" }).click();
  await claw.waitUntilIdle();
  await claw.approveProposal(3);
  await page.locator("#timeline").getByText("Opened pull request").waitFor();
  await page.locator("#head .badge", { hasText: "done" }).waitFor();

  expect(await page.locator(".verification details[open] pre").textContent()).toContain("not ok 1 - tests/sum.sh");
  const [run] = await claw.services.runs.list();
  const displayedIds = await page
    .locator("#timeline > li")
    .evaluateAll((entries) => entries.map((entry) => entry.dataset.id));
  expect(displayedIds).toEqual((await claw.services.runs.getJournal(run.id).read()).map(({ id }) => id));
  expect([await page.evaluate("window.isSamePage"), violations]).toEqual([true, []]);

  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByLabel("password").waitFor();
}, 240_000);

test("a sweep's page composes the approval, shows the decision live, and warns when Claw stops", async () => {
  const issues = ["Export drops the last row", "Login loops behind a proxy"].flatMap((title, index) =>
    [1, 2].map((offset) => ({
      number: 2 * index + offset,
      title,
      body: `${title} on every attempt.`,
      author: "outsider",
    })),
  );
  const claw = await startClaw({ issues, env: DASHBOARD_ENV });
  await claw.postComment(1, "/claw sweep");
  const [{ id }] = await claw.services.proposals.listOpen();
  const body = claw.listBotComments(1).join("\n");
  const { page } = await openTab(claw, DEVICE_PROFILES.desktop);
  await page.goto(`${claw.url}${extractSignedPath(body)}`);
  const [duplicateBox, canonicalBox] = await Promise.all(
    [0, 1].map((index) => page.locator(".pair article").nth(index).boundingBox()),
  );
  expect([canonicalBox.y, canonicalBox.x > duplicateBox.x]).toEqual([duplicateBox.y, true]);

  await page.getByLabel("Close #4").uncheck();
  const command = await page.locator("[data-proposal-id]").textContent();
  expect(command).toBe(`/claw approve ${id} except #4`);
  await claw.postComment(1, command);
  await page.locator("#head .badge", { hasText: "partly applied" }).waitFor();
  expect([2, 4].map((number) => claw.repo.getIssue(number).state)).toEqual(["closed", "open"]);

  await signInWithBrowser(page, `${claw.url}/runs?kind=sweep`);
  await page.getByLabel("Search").fill("export");
  await page.getByRole("button", { name: "Filter" }).click();
  await page.waitForURL(/q=export.*kind=sweep&/);
  expect(await page.locator("a.title").count()).toBe(1);
  await claw.restart(() => page.getByRole("alert").getByText("may be out of date").waitFor());
}, 240_000);
