import { z } from "zod";
import type { Env } from "../../config/env.ts";
import { isSameLogin } from "../../github/repo.ts";
import { createAppOctokit } from "../../github/transport.ts";
import { formatCount } from "../../lib/format.ts";
import { getInstallUrl, readManifest } from "../manifest.ts";
import { type CheckOutcome, type CheckResult, reportFault, reportOk, reportWarning, runCheck } from "./check.ts";
import { checkWebhook } from "./webhook.ts";

const grantSchema = z.object({
  html_url: z.string(),
  permissions: z.record(z.string(), z.string()),
  events: z.array(z.string()),
});

const accountSchema = z.object({ login: z.string().optional(), type: z.string().optional() }).nullable();
const appSchema = grantSchema.extend({ slug: z.string(), owner: accountSchema });
const installationSchema = grantSchema
  .extend({ account: accountSchema, suspended_at: z.string().nullable() })
  // A user account has no members, so GitHub never requests that permission from it.
  .transform((installation) =>
    installation.account?.type === "User"
      ? { ...installation, permissions: { ...installation.permissions, members: "read" } }
      : installation,
  );

type Grant = z.infer<typeof grantSchema>;
type App = z.infer<typeof appSchema>;

const ACCESS_LEVELS = ["read", "write", "admin"];

export const AUTHENTICATION_REMEDY = "Check APP_ID, the private key, the GitHub URL and this machine's clock.";

const createAppClient = (env: Env) =>
  createAppOctokit({ appId: env.APP_ID, privateKey: env.PRIVATE_KEY, apiUrl: env.GITHUB_API_URL });

export const readApp = async (env: Env): Promise<App> =>
  appSchema.parse((await createAppClient(env).request("GET /app")).data);

/** Compares the App's registration and installations on GitHub with app.yml. */
export async function checkApp(env: Env): Promise<CheckResult[]> {
  const appPromise = readApp(env);
  const authentication = await runCheck("App", AUTHENTICATION_REMEDY, async () =>
    reportOk(`Signed in as ${(await appPromise).slug}.`),
  );
  if (authentication.status === "fault") return [authentication];
  const app = await appPromise;
  const client = createAppClient(env);
  const installations = await runCheck("Installations", AUTHENTICATION_REMEDY, async () => {
    const all = await client.paginate("GET /app/installations", { per_page: 100 });
    return evaluateInstallations(app, z.array(installationSchema).parse(all), env.CLAW_ALLOWED_OWNERS);
  });
  const settingsUrl = getSettingsUrl(app, env.githubUrl);
  return [
    authentication,
    { check: "Permissions and events", ...evaluateAppGrants(app, settingsUrl) },
    installations,
    ...(await checkWebhook(client, env, settingsUrl)),
  ];
}

function getSettingsUrl({ owner, slug }: App, githubUrl: string): string {
  const account = owner?.type === "Organization" ? `/organizations/${owner.login}` : "";
  return `${githubUrl}${account}/settings/apps/${slug}`;
}

function listMissingGrants({ permissions, events }: Grant): string[] {
  const { default_permissions, default_events } = readManifest();
  return [
    ...Object.entries(default_permissions)
      .filter(([name, level]) => ACCESS_LEVELS.indexOf(permissions[name] ?? "") < ACCESS_LEVELS.indexOf(level))
      .map(([name, level]) => `${level} access to ${name}`),
    ...default_events.filter((event) => !events.includes(event)).map((event) => `the event ${event}`),
  ];
}

function evaluateAppGrants(app: App, settingsUrl: string): CheckOutcome {
  const missing = listMissingGrants(app);
  if (missing.length === 0) return reportOk("The App has every permission and event in app.yml.");
  return reportFault(`The App lacks ${missing.join(", ")}.`, `Add them at ${settingsUrl}/permissions`);
}

function evaluateInstallations(
  app: App,
  all: z.infer<typeof installationSchema>[],
  allowedOwners: string[],
): CheckOutcome {
  const owners = [app.owner?.login ?? "", ...allowedOwners];
  const served = all.filter(({ account }) => owners.some((owner) => isSameLogin(owner, account?.login ?? "")));
  const formatLogins = (installations: typeof all) => installations.map(({ account }) => account?.login).join(", ");
  const formatSettingsUrls = (installations: typeof all) => installations.map(({ html_url }) => html_url).join(" ");

  const suspended = served.filter(({ suspended_at }) => suspended_at);
  if (suspended.length > 0)
    return reportFault(`Suspended by ${formatLogins(suspended)}.`, `Unsuspend it at ${formatSettingsUrls(suspended)}`);
  const missingFromApp = listMissingGrants(app);
  const outdated = served.filter((installation) =>
    listMissingGrants(installation).some((grant) => !missingFromApp.includes(grant)),
  );
  if (outdated.length > 0) {
    const missing = [...new Set(outdated.flatMap(listMissingGrants))].join(", ");
    return reportFault(
      `Not yet accepted by ${formatLogins(outdated)}: ${missing}.`,
      `An owner must accept them at ${formatSettingsUrls(outdated)}`,
    );
  }
  if (served.length === 0)
    return reportFault("No account that Claw serves has the App.", `Install it: ${getInstallUrl(app)}`);
  const ignored = all.filter((installation) => !served.includes(installation));
  if (ignored.length > 0) {
    return reportWarning(
      `Claw ignores ${formatLogins(ignored)}.`,
      "To serve an account, add it to CLAW_ALLOWED_OWNERS.",
    );
  }
  return reportOk(`${formatCount(served.length, "installation")}: ${formatLogins(served)}.`);
}
