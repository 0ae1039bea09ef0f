import { execaSync } from "execa";
import { chromium } from "playwright-core";
import { PASSWORD } from "./support.ts";

export const DEVICE_PROFILES = {
  phone: { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true },
  desktop: { viewport: { width: 1200, height: 840 } },
};

export const launchChromium = () =>
  chromium.launch({
    executablePath: execaSync("sh", ["-c", "command -v chromium"]).stdout,
  });

/** Opens `url` and submits the sign-in form. */
export async function signInWithBrowser(page, url: string) {
  await page.goto(url);
  await page.getByLabel("password").fill(PASSWORD);
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.getByRole("button", { name: "Sign out" }).waitFor();
}
