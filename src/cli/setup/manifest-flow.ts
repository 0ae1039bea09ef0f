import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { html } from "hono/html";
import { z } from "zod";
import { PagingOctokit } from "../../github/transport.ts";
import { getErrorMessage } from "../../lib/errors.ts";
import { getInstallUrl, readManifest } from "../manifest.ts";

const registeredAppSchema = z.object({
  id: z.number(),
  html_url: z.string(),
  pem: z.string(),
  webhook_secret: z.string().nullable(),
});

export type RegisteredApp = z.infer<typeof registeredAppSchema>;

interface RegistrationOptions {
  name: string;
  /** If empty, the App belongs to the user who is signed in to GitHub. */
  organization: string;
  webhookUrl: string;
  github: { apiUrl: string; webUrl: string };
  /** Receives the URL that the user must open. */
  onListening(url: URL): void;
  /** Must store the credentials: GitHub returns them only once. */
  onRegistered(app: RegisteredApp): void;
}

const renderPage = (body: unknown) =>
  html`<!doctype html><html lang="en"><meta name="viewport" content="width=device-width"><title>Set up Claw</title>
<body style="font: 1.1rem system-ui; max-width: 36rem; margin: 4rem auto"><h1>Set up Claw</h1>${body}</body></html>`;

/** GitHub's manifest flow: a page on this machine posts app.yml to GitHub, which sends the browser back with a code. */
export async function registerApp(registration: RegistrationOptions): Promise<void> {
  const { name, organization, webhookUrl, github, onListening, onRegistered } = registration;
  const state = randomUUID();
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${z.object({ port: z.number() }).parse(server.address()).port}`;
  const manifest = {
    ...readManifest(),
    name,
    public: false,
    hook_attributes: { url: webhookUrl, active: true },
    redirect_url: `${origin}/registered`,
  };
  const account = organization ? `/organizations/${organization}` : "";

  const routes = new Hono();
  // Without the `state` check, any web page or local user could submit the credentials of another App.
  routes.use(async (c, next) =>
    c.req.query("state") === state ? next() : c.html(renderPage("Open the link that `claw setup` shows."), 403),
  );
  routes.get("/", (c) =>
    c.html(
      renderPage(html`<form method="post" action="${github.webUrl}${account}/settings/apps/new?state=${state}">
<p>GitHub will register ${name} as a private App. If that name is taken, change it there.</p>
<input type="hidden" name="manifest" value="${JSON.stringify(manifest)}"><button>Continue to GitHub</button></form>`),
    ),
  );
  const registered = new Promise<void>((resolve, reject) => {
    routes.get("/registered", async (c) => {
      const app = await exchangeManifestCode(github.apiUrl, c.req.query("code") ?? "").catch(getErrorMessage);
      if (typeof app === "string") {
        return c.html(renderPage(`GitHub did not return the App's keys (${app}). Reload this page to try again.`), 502);
      }
      try {
        onRegistered(app);
        resolve();
      } catch (error) {
        reject(error);
        return c.html(renderPage(`The App exists, but setup could not continue. ${getErrorMessage(error)}`), 500);
      }
      const next = html`<p>The App is registered, and its keys are saved. Finish in your terminal, and then
<a href="${getInstallUrl(app)}" rel="noreferrer">install it on a repository</a>.</p>`;
      return c.html(renderPage(next), 200, { connection: "close" });
    });
  });
  server.on("request", getRequestListener(routes.fetch, { overrideGlobalObjects: false }));
  onListening(new URL(`${origin}/?state=${state}`));
  // A browser's idle connections would keep the process alive.
  server.on("connection", (socket) => socket.unref());
  await registered.finally(() => server.close());
}

async function exchangeManifestCode(baseUrl: string, code: string): Promise<RegisteredApp> {
  const { data } = await new PagingOctokit({ baseUrl }).request("POST /app-manifests/{code}/conversions", { code });
  return registeredAppSchema.parse(data);
}
