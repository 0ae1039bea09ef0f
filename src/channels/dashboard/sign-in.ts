import { createHmac, randomBytes } from "node:crypto";
import { getConnInfo } from "@hono/node-server/conninfo";
import { type Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import { html } from "hono/html";
import type { Redis } from "ioredis";
import type { Logger } from "pino";
import { z } from "zod";
import { isSameSecret } from "../../lib/secrets.ts";
import { HOUR_MS } from "../../lib/time.ts";
import { RateLimiter } from "../../storage/rate-limiter.ts";
import * as messages from "./messages.ts";
import { renderPublicLayout } from "./views/layout.ts";

const SESSION_COOKIE = "claw-session";
const MAX_FORM_BYTES = 4096;
const SESSION_TTL_SECONDS = 7 * 24 * 3600;
const PER_IP_ATTEMPT_LIMITS = [
  { ms: 60_000, limit: 10 },
  { ms: HOUR_MS, limit: 30 },
];
const GLOBAL_ATTEMPT_LIMITS = [{ ms: HOUR_MS, limit: 300 }];

const formSchema = z.object({
  password: z.string().trim().catch(""),
  /** Restricted to a local path and its query, to prevent an open redirect. */
  next: z
    .string()
    .regex(/^(\/[a-z\d][a-z\d-]*)+\/?(\?[!-~]*)?$/i)
    .catch("/"),
});

/** Handles sign-in and sign-out, and requires a session for every route that is mounted after it. */
export function createSignInRoutes({ redis, log }: { redis: Redis; log: Logger }, password: string): Hono {
  // The HMAC keeps session tokens out of Redis, and makes a password change invalidate every session.
  const buildSessionKey = (token = "") => `session:${createHmac("sha256", token).update(password).digest("hex")}`;
  /** Resolves to 0 if the attempt is allowed, or else to the wait in milliseconds. */
  const acquireAttempt = async (ipAddress: string | undefined) =>
    (await new RateLimiter(redis, `sign-in:${ipAddress}`).tryAcquire(PER_IP_ATTEMPT_LIMITS)) ||
    (await new RateLimiter(redis, "sign-in").tryAcquire(GLOBAL_ATTEMPT_LIMITS));

  return new Hono()
    .post("/sign-in", bodyLimit({ maxSize: MAX_FORM_BYTES, onError: (c) => c.body(null, 413) }), async (c) => {
      const form = formSchema.parse(await c.req.parseBody().catch(() => ({})));
      const { address: ipAddress } = getConnInfo(c).remote;
      const waitMs = await acquireAttempt(ipAddress);
      if (waitMs > 0) {
        c.header("retry-after", String(Math.ceil(waitMs / 1000)));
        return c.html(renderSignInForm(form.next, messages.formatTooManyAttempts(waitMs)), 429);
      }
      if (!isSameSecret(form.password, password)) {
        log.warn({ address: ipAddress }, "Sign-in failed: incorrect password");
        return c.html(renderSignInForm(form.next, messages.WRONG_PASSWORD), 401);
      }
      const token = randomBytes(32).toString("base64url");
      await redis.set(buildSessionKey(token), "", "EX", SESSION_TTL_SECONDS);
      setCookie(c, SESSION_COOKIE, token, {
        httpOnly: true,
        sameSite: "Lax",
        secure: isOverTls(c),
        maxAge: SESSION_TTL_SECONDS,
      });
      return c.redirect(form.next, 303);
    })
    .use(async (c, next) => {
      if (await redis.exists(buildSessionKey(getCookie(c, SESSION_COOKIE)))) return next();
      return c.html(renderSignInForm(formSchema.parse({ next: c.req.path + new URL(c.req.url).search }).next), 401);
    })
    .get("/sign-in", (c) => c.redirect("/"))
    .post("/sign-out", async (c) => {
      await redis.del(buildSessionKey(deleteCookie(c, SESSION_COOKIE)));
      return c.redirect("/", 303);
    });
}

/** A proxy terminates TLS, so the protocol is known only from the request headers. */
const isOverTls = (c: Context): boolean =>
  ["origin", "x-forwarded-proto"].some((name) => c.req.header(name)?.startsWith("https"));

const renderSignInForm = (next: string, errorMessage?: string) =>
  renderPublicLayout({
    title: "Sign in",
    body: html`<form class="card narrow" method="post" action="/sign-in">
      <h1>Sign in</h1>
      ${errorMessage && html`<p class="banner danger" role="alert">${errorMessage}</p>`}
      <label for="password">Operator password</label>
      <input id="password" name="password" type="password" autocomplete="current-password" required autofocus>
      <input name="next" type="hidden" value="${next}">
      <button class="primary">Sign in</button>
    </form>`,
  });
