import { z } from "zod";
import { WEBHOOK_PATH } from "../../app/probot.ts";
import type { Env } from "../../config/env.ts";
import type { PagingOctokit } from "../../github/transport.ts";
import { formatCount } from "../../lib/format.ts";
import { getWebhookUrl, isLoopback } from "../manifest.ts";
import {
  CHECK_TIMEOUT_MS,
  type CheckOutcome,
  type CheckResult,
  reportFault,
  reportOk,
  reportWarning,
  runCheck,
} from "./check.ts";

const configSchema = z.object({ url: z.string().default(""), content_type: z.string().optional() });
const deliveriesSchema = z.array(z.object({ status: z.string(), status_code: z.number() }));

export async function checkWebhook(app: PagingOctokit, env: Env, settingsUrl: string): Promise<CheckResult[]> {
  const remedy = `Turn the webhook on at ${settingsUrl}`;
  const relayUrl = env.WEBHOOK_PROXY_URL;
  return Promise.all([
    runCheck("Webhook", remedy, async () => {
      const { data } = await app.request("GET /app/hook/config");
      return evaluateWebhookConfig(configSchema.parse(data), env, settingsUrl);
    }),
    runCheck("Deliveries", remedy, async () => {
      const { data } = await app.request("GET /app/hook/deliveries", { per_page: 30 });
      return evaluateDeliveries(deliveriesSchema.parse(data), settingsUrl);
    }),
    ...(relayUrl ? [runCheck("Relay", "Check WEBHOOK_PROXY_URL.", () => probeRelay(relayUrl))] : []),
  ]);
}

function evaluateWebhookConfig(
  { url, content_type }: z.infer<typeof configSchema>,
  env: Env,
  settingsUrl: string,
): CheckOutcome {
  const expected = getWebhookUrl(env);
  // A relay's URL is a secret: anyone who has it can read the deliveries.
  const displayUrl = env.WEBHOOK_PROXY_URL ? "the URL in WEBHOOK_PROXY_URL" : expected;
  const remedy = `Set the webhook URL to ${displayUrl ?? `Claw's public URL followed by ${WEBHOOK_PATH}`} at ${settingsUrl}`;
  if (!URL.canParse(url)) return reportFault("The App has no webhook URL.", remedy);
  if (expected ? url !== expected : !url.endsWith(WEBHOOK_PATH)) {
    return reportFault(
      `GitHub sends deliveries to ${new URL(url).origin}, but not to Claw's webhook URL.`,
      `${remedy} or, if they go to a relay, put its URL in WEBHOOK_PROXY_URL.`,
    );
  }
  if (isLoopback(url) && !isLoopback(env.githubUrl)) {
    return reportFault(
      `GitHub cannot reach ${url}.`,
      `Give Claw a public URL or a relay, and set it at ${settingsUrl}`,
    );
  }
  if (content_type === "form")
    return reportFault("Deliveries are form-encoded.", `Set the content type to JSON at ${settingsUrl}`);
  return reportOk(`GitHub sends deliveries to ${displayUrl ?? url}`);
}

/** `deliveries` are newest first. */
function evaluateDeliveries(deliveries: z.infer<typeof deliveriesSchema>, settingsUrl: string): CheckOutcome {
  const [newest] = deliveries;
  if (!newest)
    return reportWarning("There are no recent deliveries.", "Comment `/claw help` on an issue, and check again.");
  const failed = deliveries.filter(({ status_code }) => status_code < 200 || status_code >= 300);
  if (failed.includes(newest))
    return reportFault(`The last one failed: ${newest.status}.`, getDeliveryRemedy(newest, settingsUrl));
  const recent = formatCount(deliveries.length, "recent delivery");
  if (failed.length === 0) return reportOk(`${recent}, and no failure.`);
  return reportWarning(
    `${failed.length} of ${recent} failed, but not the last.`,
    `Claw fetches what it missed. If deliveries keep failing, see the cause at ${settingsUrl}/advanced`,
  );
}

function getDeliveryRemedy({ status_code }: { status_code: number }, settingsUrl: string): string {
  if ([400, 401].includes(status_code)) return `Make WEBHOOK_SECRET the same as the secret at ${settingsUrl}`;
  if (status_code >= 300 && status_code < 500) {
    return `Check the webhook URL at ${settingsUrl} and any proxy in front of Claw.`;
  }
  return "Start Claw, and check that the webhook URL reaches its HOST and PORT. Then comment `/claw help` on an issue.";
}

async function probeRelay(url: string): Promise<CheckOutcome> {
  const response = await fetch(url, {
    headers: { accept: "text/event-stream" },
    signal: AbortSignal.timeout(CHECK_TIMEOUT_MS),
  });
  await response.body?.cancel();
  if (!response.headers.get("content-type")?.startsWith("text/event-stream")) {
    throw new Error(`The relay responded with status ${response.status} and no event stream.`);
  }
  return reportOk("The channel is open.");
}
