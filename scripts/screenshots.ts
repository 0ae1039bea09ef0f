// `npm run screenshots [DIRECTORY]` writes docs/dashboard.png, and each page on each device profile to DIRECTORY.
import { join } from "node:path";
import { SAMPLE_FILES, SAMPLE_ISSUES, SAMPLE_TASK } from "../demo/sample.ts";
import { launchClaw } from "../fakes/claw.ts";
import { resolvePackagePath } from "../src/lib/package-path.ts";
import { DEVICE_PROFILES, launchChromium, signInWithBrowser } from "../test/channels/dashboard/browser.ts";
import { DASHBOARD_ENV, extractSignedPath } from "../test/channels/dashboard/support.ts";

const outputDirectory = process.argv[2];
const issues = [...SAMPLE_ISSUES, ...[4, 5].map((number) => ({ ...SAMPLE_ISSUES[1], number }))];
const claw = await launchClaw({ files: SAMPLE_FILES, issues, env: DASHBOARD_ENV });
const browser = await launchChromium();
try {
  await claw.postComment(2, "/claw triage #4 #5");
  await claw.approveProposal(2);
  await claw.postComment(3, "/claw triage #1");
  await claw.postComment(1, `/claw fix ${SAMPLE_TASK}`);
  const [fixPath, , triagePath] = (await claw.services.runs.list()).map(({ id }) => `/runs/${id}`);
  const pages = {
    overview: "/",
    fix: fixPath,
    triage: triagePath,
    ledger: "/ledger",
    linked: extractSignedPath(claw.getProposal(1).body),
  };
  for (const [device, options] of Object.entries(DEVICE_PROFILES)) {
    const page = await browser.newPage({ ...options, colorScheme: device === "phone" ? "dark" : "light" });
    await signInWithBrowser(page, `${claw.url}${fixPath}`);
    if (device === "desktop") await page.screenshot({ path: resolvePackagePath("docs/dashboard.png") });
    for (const [name, path] of outputDirectory ? Object.entries(pages) : []) {
      await page.goto(`${claw.url}${path}`);
      await page.screenshot({ path: join(outputDirectory, `${device}-${name}.png`), fullPage: true });
    }
  }
} finally {
  await browser.close();
  await claw.close();
}
