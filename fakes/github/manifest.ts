import { randomUUID } from "node:crypto";
import { Hono } from "hono";
import { serializeApp } from "./json/repos.ts";

const CODE_TTL_MS = 3_600_000;

/** Routes of the App manifest flow: the registration form, and the exchange of its code for credentials. */
export function createManifestRoutes(github) {
  const pending = new Map<string, { manifest: any; expiresAt: number }>();
  const routes = new Hono();

  routes.on("POST", ["/settings/apps/new", "/organizations/:org/settings/apps/new"], async (c) => {
    const form = await c.req.parseBody();
    const manifest = JSON.parse(String(form.manifest ?? "{}"));
    const hasInvalidHookUrl = manifest.hook_attributes && !URL.canParse(manifest.hook_attributes.url);
    if (!manifest.url || !manifest.redirect_url || hasInvalidHookUrl)
      return c.text("Invalid GitHub App configuration", 422);
    const code = randomUUID();
    pending.set(code, { manifest, expiresAt: github.getTimeMs() + CODE_TTL_MS });
    const redirectUrl = new URL(manifest.redirect_url);
    redirectUrl.searchParams.set("code", code);
    const state = c.req.query("state") ?? form.state;
    if (state) redirectUrl.searchParams.set("state", String(state));
    return c.redirect(redirectUrl.href);
  });

  routes.on("POST", ["/app-manifests/:code/conversions", "/api/v3/app-manifests/:code/conversions"], (c) => {
    const { manifest, expiresAt } = pending.get(c.req.param("code")) ?? {};
    pending.delete(c.req.param("code"));
    if (!(expiresAt > github.getTimeMs())) return c.json({ message: "Not Found" }, 404);
    const { app } = github;
    const permissions = { metadata: "read", ...manifest.default_permissions };
    Object.assign(app, {
      manifest,
      name: manifest.name ?? app.name,
      permissions,
      events: manifest.default_events ?? [],
    });
    return c.json(
      { ...serializeApp(github), pem: app.privateKey, webhook_secret: app.webhookSecret, client_secret: randomUUID() },
      201,
    );
  });

  return routes;
}
