import { readFileSync } from "node:fs";
import { Hono } from "hono";
import { computeSha256 } from "../../lib/ids.ts";
import { resolvePackagePath } from "../../lib/package-path.ts";

export const assetRoutes = new Hono();

/** Adds a route for `assets/${name}` and returns its URL, which includes a content hash so that it can be cached. */
function registerAsset(name: string, contentType: string): string {
  const text = readFileSync(resolvePackagePath(`assets/${name}`), "utf8");
  const headers = {
    "content-type": `${contentType}; charset=utf-8`,
    "cache-control": "public, max-age=31536000, immutable",
  };
  assetRoutes.get(`/assets/${name}`, (c) => c.body(text, 200, headers));
  return `/assets/${name}?${computeSha256(text).slice(0, 8)}`;
}

export const STYLESHEET_URLS = ["page.css", "views.css", "code.css"].map((name) => registerAsset(name, "text/css"));
export const LIVE_SCRIPT_URL = registerAsset("live.js", "text/javascript");
export const APPROVAL_SCRIPT_URL = registerAsset("approval.js", "text/javascript");
export const ICON_URL = registerAsset("icon.svg", "image/svg+xml");
