import { setTimeout as sleep } from "node:timers/promises";
import { ApiClient, BuildError, ConnectionConfig, type ConnectionOpts, Template } from "e2b";
import { computeSha256 } from "../../lib/ids.ts";
import { HOUR_MS, MINUTE_MS } from "../../lib/time.ts";

const POLL_INTERVAL_MS = 500;
/** An older build in that status is abandoned, for example by a worker that crashed before it started the build. */
const MAX_BUILD_AGE_MS: Record<string, number> = { waiting: MINUTE_MS, building: HOUR_MS };

const IMAGE = "node:26-trixie";
const RESOURCES = { cpuCount: 2, memoryMB: 4096 };
const APT_PACKAGES = [
  "ripgrep golang-go rustup default-jdk-headless maven cmake",
  "python3-pip python3-venv python3-dev python3-pytest python-is-python3",
].join(" ");

/** Installs every tool on the default PATH, because sandboxes do not inherit a template's variables. */
const BUILD_COMMANDS = [
  `apt-get update && apt-get install -y --no-install-recommends ${APT_PACKAGES}`,
  // Installs Gradle, and the versions of the other toolchains that a project asks for.
  "curl -fsSL https://micro.mamba.pm/api/micromamba/linux-64/latest | tar -xj -C /usr/local bin/micromamba",
  "pip install --break-system-packages uv",
  "npm install --global --force pnpm yarn",
  "RUSTUP_HOME=/opt/rustup rustup toolchain install stable --no-self-update",
  "ln -sf /opt/rustup/toolchains/*/bin/* /usr/local/bin/",
];

export const computeShortDigest = (value: unknown, length: number): string =>
  computeSha256(JSON.stringify(value)).slice(0, length);

/** The name includes a digest of the definition, so a changed definition is rebuilt. */
export const CLAW_TEMPLATE = `claw-${computeShortDigest([IMAGE, RESOURCES, BUILD_COMMANDS], 8)}`;

function requireData<T>({ data, response }: { data?: T; response: Response }): T {
  if (!data) throw new Error(`Cannot list the builds of ${CLAW_TEMPLATE}: E2B answered ${response.status}.`);
  return data;
}

async function listBuilds(connection: ConnectionOpts): Promise<{ status: string; createdAt: string }[]> {
  const { api } = new ApiClient(new ConnectionConfig(connection));
  const alias = await api.GET("/templates/aliases/{alias}", { params: { path: { alias: CLAW_TEMPLATE } } });
  if (alias.response.status === 404) return [];
  const path = { templateID: requireData(alias).templateID };
  return requireData(await api.GET("/templates/{templateID}", { params: { path } })).builds;
}

/** Waits for the builds in progress, and returns whether any build has succeeded. */
async function waitForBuilds(connection: ConnectionOpts): Promise<boolean> {
  for (;;) {
    const builds = await listBuilds(connection);
    if (builds.some(({ status }) => status === "ready")) return true;
    const isBuilding = builds.some(
      ({ status, createdAt }) => Date.now() - Date.parse(createdAt) < (MAX_BUILD_AGE_MS[status] ?? -Infinity),
    );
    if (!isBuilding) return false;
    await sleep(POLL_INTERVAL_MS);
  }
}

/**
 * Builds Claw's template in the operator's E2B account. A new build cancels the one in progress, so this waits for
 * another worker's build instead, also after both started at once and the other's cancelled this one.
 */
export async function ensureTemplate(connection: ConnectionOpts): Promise<void> {
  if (await waitForBuilds(connection)) return;
  const template = Template().fromImage(IMAGE).runCmd(BUILD_COMMANDS, { user: "root" });
  try {
    await Template.build(template, CLAW_TEMPLATE, { ...connection, ...RESOURCES });
  } catch (error) {
    if (!(error instanceof BuildError && (await waitForBuilds(connection)))) throw error;
  }
}
