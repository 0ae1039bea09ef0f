import { generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { expect, it } from "vitest";
import { listSecrets, readEnv, VARIABLE_NAMES } from "../../src/config/env.ts";
import { parseVariables } from "../../src/config/env-file.ts";
import { VARIABLE_GROUPS } from "../../src/config/env-schema.ts";
import { createLogger } from "../../src/config/logger.ts";

const pem = generateKeyPairSync("rsa", { modulusLength: 1024 }).privateKey.export({ type: "pkcs1", format: "pem" });
const MINIMAL_ENV = {
  APP_ID: "1",
  PRIVATE_KEY: String(pem),
  WEBHOOK_SECRET: "hook-secret-value",
  OPENAI_API_KEY: "model-key-value",
};

it("requires only the App's credentials and a model key, and treats an empty variable as unset", () => {
  expect(readEnv({ ...MINIMAL_ENV, REDIS_URL: "", PORT: " " })).toMatchObject({
    PORT: 3000,
    GITHUB_API_URL: "https://api.github.com",
    githubUrl: "https://github.com",
  });
});

it("parses lists, prices, a single-line private key and an Enterprise Server host", () => {
  const env = readEnv({
    ...MINIMAL_ENV,
    PRIVATE_KEY: String(pem).replaceAll("\n", "\\n"),
    GHE_HOST: "git.example.com",
    CLAW_ALLOWED_OWNERS: "one, two",
    CLAW_PRICES: "big=2.5/0.25/15",
    CLAW_ROLE_MODELS: "spec-reviewer=big, codex-small=little",
    REDIS_URL: "rediss://user:50%25off@localhost:6380/2?family=0",
  });
  expect(env).toMatchObject({
    PRIVATE_KEY: readEnv(MINIMAL_ENV).PRIVATE_KEY,
    GITHUB_API_URL: "https://git.example.com/api/v3",
    githubUrl: "https://git.example.com",
    CLAW_ALLOWED_OWNERS: ["one", "two"],
    CLAW_ROLE_MODELS: { "spec-reviewer": "big", "codex-small": "little" },
    CLAW_PRICES: { big: { input: 2.5, cached: 0.25, output: 15 } },
  });
});

it.each([
  [{ WEBHOOK_SECRET: "" }, "WEBHOOK_SECRET must be set"],
  [{ WEBHOOK_SECRET: "development" }, "WEBHOOK_SECRET must not be Probot's default"],
  [{ CLAW_ALLOWED_OWNER: "x" }, "CLAW_ALLOWED_OWNER is not a setting. Did you mean CLAW_ALLOWED_OWNERS?"],
  [{ E2B_APIKEY: "x" }, "Did you mean E2B_API_KEY?"],
  [{ CLAW_CODING_CONCURRENCY: "many" }, "CLAW_CODING_CONCURRENCY must be a number"],
  [{ CLAW_PRICES: "big=3" }, "CLAW_PRICES must give each model three prices"],
  [{ REDIS_URL: "localhost:6379" }, "REDIS_URL must be a redis://"],
  [{ REDIS_URL: "not a URL" }, "REDIS_URL must be a redis://"],
  [{ REDIS_URL: "redis://localhost/claw" }, "REDIS_URL must give its database as a number"],
  [{ REDIS_URL: "redis://:50%off@localhost" }, "REDIS_URL must have %25"],
  [{ CLAW_ROLE_MODELS: "reviwer=big" }, "CLAW_ROLE_MODELS must name only roles, such as reviewer, not reviwer"],
  [{ CLAW_ROLE_MODELS: "coder=big" }, /implementer.*codex-large, not coder/],
  [{ CLAW_ROLE_MODELS: "big" }, "CLAW_ROLE_MODELS must be a list like"],
  [{ CLAW_ALLOWED_OWNERS: "acme/widgets" }, "CLAW_ALLOWED_OWNERS must be a list of logins"],
  [{ PORT: "70000" }, "PORT must be a whole number up to 65535"],
  [{ PRIVATE_KEY: "", PRIVATE_KEY_PATH: "." }, "PRIVATE_KEY_PATH is not the path of a file"],
  [{ PRIVATE_KEY: "oops" }, "not a PEM key"],
  [{ PRIVATE_KEY: "", PRIVATE_KEY_PATH: "missing.pem" }, "PRIVATE_KEY_PATH is not the path of a file"],
])("rejects %o", (overrides, message) => expect(() => readEnv({ ...MINIMAL_ENV, ...overrides })).toThrow(message));

it("lists every variable in .env.example", () => {
  const listedNames = [...readFileSync(".env.example", "utf8").matchAll(/^(?:# )?([A-Z][A-Z\d_]+)=/gm)].map(
    ([, name]) => name,
  );
  expect(listedNames.sort()).toEqual([...VARIABLE_NAMES].sort());
});

it("describes every variable in exactly one group", () => {
  const variables = Object.values(VARIABLE_GROUPS).flatMap((group) => Object.entries(group));
  const describedNames = variables.filter(([, schema]) => schema.description).map(([name]) => name);
  expect(describedNames.sort()).toEqual(VARIABLE_NAMES.toSorted());
});

it("redacts secrets from the log", () => {
  const lines = [];
  const env = readEnv({ ...MINIMAL_ENV, REDIS_URL: "redis://:redis-password@localhost" });
  const log = createLogger("info", listSecrets(env), { write: (line) => lines.push(line) });
  const error = Object.assign(new Error("model-key-value and redis-password"), { request: { token: "attached" } });
  log.error({ err: error, key: env.PRIVATE_KEY }, "hook-secret-value");
  expect(lines.join()).not.toMatch(/model-key-value|redis-password|hook-secret-value|attached/);
  expect(lines.join()).not.toContain(env.PRIVATE_KEY.split("\n")[2]);
});

it("keeps a `#` inside a value, and expands a leading `~` in paths", () => {
  const lines = ["A=a#b # note", "export B = #c", "C=#d", 'D="e # f"#g', "# E=h#i"];
  expect(parseVariables(Buffer.from(lines.join("\r\n")))).toEqual({ A: "a#b", B: "", C: "#d", D: "e # f" });
  expect(readEnv({ ...MINIMAL_ENV, CLAW_DATA_DIR: "~/data", CLAW_SANDBOX_TOOLCHAINS: "~/go,/opt/a~" })).toMatchObject({
    CLAW_DATA_DIR: `${homedir()}/data`,
    CLAW_SANDBOX_TOOLCHAINS: [`${homedir()}/go`, "/opt/a~"],
  });
  expect(() => readEnv({ ...MINIMAL_ENV, CLAW_DATA_DIR: "~root/data" })).toThrow("CLAW_DATA_DIR must not start");
});
