import { launchClaw } from "../fakes/claw.ts";
import { createProject, FIX, fenceShellScript } from "../fakes/sample-project.ts";
import { createTestSandboxProvider } from "../fakes/sandbox.ts";
import { CODEX_PREFIX, isCodexInstalled } from "../scripts/codex.ts";

/**
 * The smallest first request measured from Codex CLI, for any model. Used if `npm run test:codex` has not installed it.
 */
const RECORDED_CODEX_REQUEST_BYTES = 36_647;

const countJsonBytes = (body) => Buffer.byteLength(JSON.stringify(body));

/**
 * Measures Codex CLI's first request for the same task and model, with its defaults and without Claw's instructions.
 */
async function measureCodexRequest(model, clawTurn): Promise<number> {
  const toolchain = isCodexInstalled() && CODEX_PREFIX;
  console.error(toolchain ? "Measuring Codex CLI too." : "Codex CLI is not installed, so its recorded figure is used.");
  if (!toolchain) return RECORDED_CODEX_REQUEST_BYTES;
  const { provider, close } = createTestSandboxProvider({ toolchains: [toolchain] });
  try {
    const script = `mkdir .codex repo && git init -q repo && cd repo && cat >~/.codex/config.toml <<END && codex exec --json -
model = "${clawTurn.model}"
model_provider = "local"
model_providers.local = { name = "local", base_url = "$CLAW_SERVICE_URL", env_key = "KEY" }
analytics.enabled = false
check_for_update_on_startup = false
END`;
    const sandbox = await provider.create("bench");
    const { stderr } = await sandbox.run(script, {
      stdin: clawTurn.task,
      service: model.baseUrl,
      env: { KEY: model.apiKey },
    });
    const [first] = model.listTurns("codex");
    if (!first) throw new Error(`Codex CLI sent no request: ${stderr}`);
    return countJsonBytes(first.body);
  } finally {
    await close();
  }
}

/**
 * Measures the implementer's first request, for a short issue in a repository with no guides. Also counts the later
 * requests, in a run with one revision, that have the previous request as a prefix, as prompt caching requires. The
 * baseline for that figure is the count of all later requests.
 */
export default async function measureFirstRequest() {
  const claw = await launchClaw(createProject());
  try {
    await claw.postComment(1, `/claw fix\n${fenceShellScript(FIX)}`);
    await claw.postComment(1, `/claw steer\n${fenceShellScript("echo Adds. >> README.md")}`);
    const bodies = claw.model.listTurns("implementer").map(({ body }) => body);
    const serializePrefix = ({ instructions, tools, input }, itemCount: number) =>
      JSON.stringify([instructions, tools, input.slice(0, itemCount)]);
    const appending = bodies.slice(1).filter((body, index) => {
      const previous = bodies[index];
      return serializePrefix(body, previous.input.length) === serializePrefix(previous, previous.input.length);
    });
    return [
      {
        name: "first-request",
        ours: countJsonBytes(bodies[0]),
        baseline: await measureCodexRequest(claw.model, claw.model.listTurns("implementer")[0]),
        unit: "bytes",
      },
      { name: "appending-requests", ours: appending.length, baseline: bodies.length - 1, unit: "requests" },
    ];
  } finally {
    await claw.close();
  }
}
