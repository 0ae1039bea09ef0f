import { readFileSync } from "node:fs";
import { z } from "zod";
import { WEBHOOK_PATH } from "../app/probot.ts";
import { parseYaml } from "../config/yaml.ts";
import { resolvePackagePath } from "../lib/package-path.ts";

const manifestSchema = z.looseObject({
  default_permissions: z.record(z.string(), z.string()),
  default_events: z.array(z.string()),
});

/** Reads app.yml: the permissions and events that the App requires. */
export const readManifest = () => manifestSchema.parse(parseYaml(readFileSync(resolvePackagePath("app.yml"), "utf8")));

/** The URL that GitHub should send deliveries to, if `env` determines one. */
export const getWebhookUrl = (env: { WEBHOOK_PROXY_URL?: string; CLAW_PUBLIC_URL?: string }): string | undefined =>
  env.WEBHOOK_PROXY_URL ?? (env.CLAW_PUBLIC_URL && `${env.CLAW_PUBLIC_URL}${WEBHOOK_PATH}`);

export const getInstallUrl = (app: { html_url: string }): string => `${app.html_url}/installations/new`;

/** Whether `url` is a loopback URL, which GitHub cannot reach. */
export const isLoopback = (url: string): boolean =>
  /^((.+\.)?localhost|127\.[\d.]+|0\.0\.0\.0|\[::1?\])$/.test(new URL(url).hostname);
