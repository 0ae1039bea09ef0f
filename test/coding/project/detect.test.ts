import { describe, expect, it } from "vitest";
import { readEnvironment } from "../../../src/coding/project/candidates.ts";
import { formatCommands } from "../../../src/coding/project/environment.ts";
import { ProjectFiles } from "../../../src/coding/project/files.ts";
import { listLockfileHosts } from "../../../src/coding/project/lockfile-hosts.ts";
import { isBuildCommand } from "../../../src/coding/project/manifests.ts";
import { limitToolchainsToYear } from "../../../src/coding/project/toolchain-versions.ts";

const createFiles = (texts: Record<string, string>) =>
  new ProjectFiles(Object.keys(texts), async (path) => texts[path]);

async function detectProject(texts: Record<string, string>, settings = {}) {
  const environment = await readEnvironment(createFiles(texts), settings);
  return { ...environment, ...formatCommands(environment) };
}

const createManifest = (fields: object = {}) =>
  JSON.stringify({ scripts: { test: "mocha", lint: "eslint ." }, devDependencies: { mocha: "10" }, ...fields });

/** JSON is YAML. A step that is a string is a `run` step. */
function createWorkflow(jobs: Record<string, any>, name = "ci") {
  const entries = Object.entries(jobs).map(([id, { steps, ...job }]) => [
    id,
    {
      "runs-on": "ubuntu-latest",
      ...job,
      steps: steps.map((step) => (typeof step === "string" ? { run: step } : step)),
    },
  ]);
  return {
    [`.github/workflows/${name}.yml`]: JSON.stringify({ on: ["pull_request"], jobs: Object.fromEntries(entries) }),
  };
}

const toExpression = (expression: string) => `\${{ ${expression} }}`;

describe("manifests", () => {
  it.each([
    ["npm with a lockfile", { "package-lock.json": "" }, /^npm ci/, "npm run test"],
    ["npm without one", {}, /^npm install --no-package-lock/, "npm run test"],
    [
      "pnpm",
      { "pnpm-lock.yaml": "lockfileVersion: '6.0'" },
      /pnpm@8 && pnpm install --frozen-lockfile$/,
      "pnpm run test",
    ],
    ["Yarn 1", { "yarn.lock": "" }, /yarn install --frozen-lockfile$/, "yarn run test"],
    ["Bun", { "bun.lock": "" }, /bun install --frozen-lockfile$/, "bun run test"],
    [
      "a pinned Yarn",
      { "yarn.lock": "", "package.json": createManifest({ packageManager: "yarn@4.5.0" }) },
      /cli-dist@4.5.0 && yarn install --immutable$/,
      "yarn run test",
    ],
    [
      "workspaces without a root script",
      { "package.json": '{"workspaces": ["a"]}', "a/package.json": createManifest() },
      /^npm install/,
      "npm run --workspaces --if-present test",
    ],
  ])("detects %s", async (_, files, setup, test) => {
    const project = await detectProject({ "package.json": createManifest(), ...files });
    expect(project).toMatchObject({ setup: expect.stringMatching(setup), test });
  });

  it.each([
    ["pip", { "requirements.txt": "", "requirements-docs.txt": "" }, /pip install pytest -r requirements.txt$/],
    ["a package", { "pyproject.toml": "[project]\r\nname = 'a'" }, /pip install pytest -e /],
    ["uv", { "pyproject.toml": "[project]", "uv.lock": "" }, /uv sync --frozen/],
    ["Poetry", { "pyproject.toml": "[tool.poetry]" }, /poetry install/],
    [
      "dependency groups",
      { "pyproject.toml": '[dependency-groups]\ntest = ["a>1", {include-group = "b"}]\nb = ["c"]\ndocs = ["d"]' },
      /pip install pytest 'a>1' c$/,
    ],
    [
      "tox",
      {
        "setup.py": "",
        "tox.ini": "[testenv]\nextras = cli\ndeps =\n  mock\n  py27: six\n[testenv:docs]\ndeps = sphinx",
      },
      /pip install pytest mock -e '\.\[cli\]'$/,
    ],
    ["no manifest", {}, /pip install pytest$/],
  ])("detects Python with %s", async (_, files, setup) => {
    const project = await detectProject({ "tests/test_a.py": "", ...files });
    expect(project).toMatchObject({ setup: expect.stringMatching(setup), test: ".venv/bin/python -m pytest" });
  });

  it.each([
    [{ "go.mod": "", Makefile: "test:" }, /^go test \.\/\.\.\.$/],
    [{ "Cargo.toml": "" }, /^cargo test/],
    [{ "pom.xml": "", "build.gradle": "", "module/pom.xml": "" }, /^mvn [^&]* test$/],
    [{ "build.gradle.kts": "" }, /^gradle .* test$/],
    [{ "CMakeLists.txt": "enable_testing()", Makefile: "test:" }, /^cmake --build .* && ctest/],
    [{ Makefile: "all: a\ncheck: all" }, /^make all && make check$/],
    [{ "api/go.mod": "", "examples/a/go.mod": "" }, /^\(cd \.\/api && go test \.\/\.\.\.\)$/],
    [{ "go.mod": "", "package.json": createManifest({ scripts: {} }), "tools/test_x.py": "" }, /^go test/],
  ])("detects the tests of %j", async (files, test) => {
    expect((await detectProject(files)).test).toMatch(test);
  });

  it("installs pytest for Python files without a manifest only if the settings name no other runner", async () => {
    const files = { "calc.py": "", "test_calc.py": "" };
    expect((await detectProject(files, { test: "pytest -x" })).setup).toContain("pip install pytest");
    expect((await detectProject(files, { test: "python3 -m unittest" })).setup).toBeUndefined();
  });

  it.each([
    { "package.json": '{"scripts": {"test": "echo no test specified"}}' },
    { "package.json": '{"scripts": 3}' },
    {},
  ])("finds no command in %j", async (files) =>
    expect(await detectProject(files)).toMatchObject({ setup: undefined, stages: [] }),
  );

  it("runs npm on an invalid package.json, so that npm reports the error", async () => {
    expect((await detectProject({ "package.json": '{ "scripts": {}, }' })).setup).toMatch(/^npm install/);
  });

  it.each([
    [{ scripts: { prepare: "tsc", test: "mocha" } }, "npm run prepare && npm run test"],
    [{ main: "dist/index.js", scripts: { build: "tsc", test: "mocha" } }, "npm run build && npm run test"],
    [{ main: "./index.js", scripts: { build: "rollup", test: "mocha" } }, "npm run test"],
  ])("builds before the tests only if they can need it: %j", async (fields, test) => {
    expect((await detectProject({ "package.json": createManifest(fields), "index.js": "" })).test).toBe(test);
  });

  it("distinguishes build commands from install commands", () => {
    const builds = ["npm ci && npm run build", "make", "pip install .", "pip install -r a.txt '.[test]'"];
    const installs = ["npm ci", "pip install -e .", "pip install --no-build-isolation -r ./a.txt"];
    expect([...builds, ...installs].filter(isBuildCommand)).toEqual(builds);
  });
});

describe("workflows", () => {
  const NODE_PROJECT = {
    "package.json": createManifest(),
    "package-lock.json": "",
    ...createWorkflow({
      release: { steps: ["npm run test:all", "npm publish"] },
      style: { steps: ["npm run typecheck"] },
      database: { services: { postgres: { image: "postgres" } }, steps: ["npm run test:db"] },
      test: {
        "runs-on": toExpression("matrix.os"),
        strategy: {
          matrix: {
            os: ["windows-latest", "ubuntu-latest"],
            node: [16, 18, 20],
            exclude: [{ node: 16 }],
            include: [{ os: "ubuntu-latest", node: 27, experimental: true }],
          },
        },
        env: { TZ: "Asia/Tokyo", TOKEN: toExpression("secrets.TOKEN") },
        steps: [
          { uses: "./.github/actions/install", with: { version: toExpression("matrix.node") } },
          { if: "runner.os == 'Windows'", run: "npm run test:windows" },
          "sudo apt-get install lcov\nnpm run build && SEED=1 npm test | tee log\nnpm run test:e2e",
        ],
      },
    }),
    ".github/actions/install/action.yml": JSON.stringify({
      inputs: { version: { description: "Node" } },
      runs: {
        using: "composite",
        steps: [
          { uses: "actions/setup-node@v6", with: { "node-version": toExpression("inputs.version") } },
          { run: "npm ci --legacy-peer-deps", shell: "bash" },
        ],
      },
    }),
  };

  it("takes the toolchains, options and stages from the jobs that run on Linux", async () => {
    const env = { TZ: "Asia/Tokyo" };
    const { toolchains, setup, stages } = await detectProject(NODE_PROJECT);
    expect(toolchains).toEqual({ node: "18 || 20" });
    expect(setup).toBe("npm ci --no-audit --no-fund --legacy-peer-deps");
    expect(stages).toEqual([
      { kind: "build", command: "npm run build", env },
      { kind: "lint", command: "npm run typecheck" },
      { kind: "test", command: "npm test", env: { ...env, SEED: "1" } },
      { kind: "test", command: "npm run test:e2e", env, unmetRequirement: "a browser" },
      { kind: "test", command: "npm run test:db", unmetRequirement: "the postgres service" },
    ]);
  });

  it("prefers copilot-setup-steps.yml to CI, and the settings to both", async () => {
    const steps = [{ uses: "actions/setup-node@v6", with: { "node-version": 22 } }, "sudo apt update", "./init.sh"];
    const files = { ...NODE_PROJECT, ...createWorkflow({ "copilot-setup-steps": { steps } }, "copilot-setup-steps") };
    expect(await detectProject(files)).toMatchObject({ setup: "./init.sh", toolchains: { node: "22" } });
    expect(await detectProject(files, { setup: "a", test: "b" })).toMatchObject({ setup: "a", test: "b" });
  });

  it("finds each project of a monorepo in its working directory", async () => {
    const { setup, test } = await detectProject({
      "pyproject.toml": "[project]",
      "web/package.json": createManifest(),
      ...createWorkflow({
        api: { steps: ["pip install -U pip\npip install '.[test]'", "coverage run -m pytest tests"] },
        web: { defaults: { run: { "working-directory": "./web/" } }, steps: ["npm test"] },
      }),
    });
    expect(setup).toMatch(/pip install -e '\.\[test\]' && .*\(cd \.\/web && npm install/);
    expect(test).toBe(".venv/bin/python -m pytest tests && (cd ./web && npm test)");
  });

  it("installs a nested project that has its own lockfile", async () => {
    const { setup } = await detectProject({
      "package.json": createManifest(),
      "server/package.json": createManifest(),
      "server/package-lock.json": "",
      ...createWorkflow({ test: { steps: ["npm test\ncd server\nnpm test"] } }),
    });
    expect(setup).toMatch(/^npm install .* && \(cd \.\/server && npm ci/);
  });

  it.each([
    ["invalid YAML", { ".github/workflows/ci.yml": "jobs: [" }],
    ["a tool that Claw does not run", createWorkflow({ test: { steps: ["gotestsum"] } })],
    ["a directory outside the repository", createWorkflow({ test: { steps: ["cd ../other && go test ./a"] } })],
    ["another step's output", createWorkflow({ test: { steps: [`go test ${toExpression("steps.a.outputs.b")}`] } })],
  ])("uses the manifest's default for %s", async (_, files) => {
    expect((await detectProject({ "go.mod": "", ...files })).test).toBe("go test ./...");
  });
});

it.each([
  [{ "package.json": createManifest(), ".nvmrc": "v18.20.1\n" }, { node: "v18.20.1" }],
  [{ "package.json": createManifest(), ".nvmrc": "lts/iron" }, { node: "20" }],
  [{ "package.json": createManifest({ engines: { node: "<21" } }), ".nvmrc": "$(reboot)" }, { node: "<21" }],
  [{ "setup.py": "", ".tool-versions": "nodejs 18\npython 3.9.1" }, { python: "3.9.1" }],
  [{ "pyproject.toml": '[project]\nrequires-python = ">=3.9,!=3.9.1,<3.13"' }, { python: ">=3.9 <3.13" }],
  [{ "go.mod": "go 1.22.1" }, { go: ">=1.22.1" }],
  [
    { "Cargo.toml": "", "rust-toolchain.toml": '[toolchain]\nchannel = "1.80"' },
    { rust: "1.80", gcc: "*" },
  ],
  [
    { "pom.xml": "", ".java-version": "1.8" },
    { java: "8", maven: "*" },
  ],
])("reads the toolchains of %j", async (files, expected) => {
  expect((await detectProject(files)).toolchains).toEqual(expected);
});

it("limits only open-ended ranges to the releases of a year", () => {
  expect(limitToolchainsToYear({ node: "*", python: ">=3.6" }, 2022)).toEqual({ node: "16", python: "3.10" });
  expect(limitToolchainsToYear({ node: "16 || 18", go: "*" }, 2022)).toEqual({ node: "16 || 18", go: "*" });
});

it("allows only the hosts of packages that a lockfile pins by hash", async () => {
  const sha = "a".repeat(40);
  const packages = [
    { resolved: "https://cdn.pkg.test/a.tgz", integrity: "sha512-abc", funding: { url: "https://funding.test" } },
    { resolved: "https://unpinned.test/a.tgz", license: "MIT" },
    { resolved: "https://10.0.0.1/a.tgz", integrity: "sha512-abc" },
  ];
  const files = createFiles({
    "package-lock.json": JSON.stringify(packages, null, 2),
    "Cargo.lock": `source = "git+https://git.pkg.test/a#${sha}"`,
    "fixtures/yarn.lock": `resolved "https://fixture.test/a.tgz#${sha}"`,
  });
  expect(await listLockfileHosts(files)).toEqual(["cdn.pkg.test", "git.pkg.test"]);
});
