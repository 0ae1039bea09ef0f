import { z } from "zod";
import { createStages, type Ecosystem, ignoreFailure } from "./ecosystem.ts";

export const GO: Ecosystem = {
  manifests: ["go.mod"],

  classifyCommand(command) {
    if (/^go test\b(?!.* -(?:bench|fuzz|c)\b)/.test(command)) return { kind: "test", command };
    if (command.startsWith("gotestsum")) return { kind: "test" };
    if (command.startsWith("go vet")) return { kind: "lint", command };
    return command.startsWith("go install") ? { kind: "setup", command } : undefined;
  },

  async detectDefaults(files) {
    const minimumVersion = /^go (\d[\d.]*)/m.exec(await files.readText("go.mod"))?.[1] ?? "1";
    return {
      toolchains: { go: `>=${minimumVersion}` },
      setup: "go mod download",
      format: "go fmt ./...",
      stages: createStages({ lint: "go vet ./...", test: "go test ./..." }),
    };
  },

  buildPrecompileCommand({ kind, command }) {
    if (command.startsWith("go vet")) return command;
    return kind === "test" ? `${command.startsWith("go test") ? command : "go test ./..."} -exec true` : undefined;
  },
};

const cargoManifestSchema = z.object({
  package: z.object({ "rust-version": z.string().optional().catch(undefined) }).optional(),
});

export const RUST: Ecosystem = {
  manifests: ["Cargo.toml"],

  classifyCommand(command) {
    const [, subcommand, options = ""] = /^cargo (?:\+stable )?(test|clippy|fmt)\b(.*)/.exec(command) ?? [];
    if (!subcommand || /--target\b|-Z/.test(options)) {
      return /^cargo (?:hack .*test|nextest run|llvm-cov|tarpaulin)/.test(command) ? { kind: "test" } : undefined;
    }
    if (subcommand === "fmt")
      return options.includes("--check") ? { kind: "lint", command: `cargo fmt${options}` } : undefined;
    const projectOptions = options.replaceAll(/ (?:--(?:offline|no-fail-fast|verbose)|-v+)\b/g, "");
    if (subcommand === "clippy") return { kind: "lint", command: `cargo clippy --offline${projectOptions}` };
    return options.includes("--no-run")
      ? undefined
      : { kind: "test", command: `cargo test --offline --no-fail-fast${projectOptions}` };
  },

  async detectDefaults(files) {
    const manifest = await files.readToml("Cargo.toml", cargoManifestSchema);
    const hasConfigFile = (name: string) => files.hasAny(name, `.${name}`);
    return {
      toolchains: { rust: `>=${manifest.package?.["rust-version"] ?? "1"}`, gcc: "*" },
      setup: files.hasAny("Cargo.lock") ? "cargo fetch --locked" : "cargo fetch",
      format: hasConfigFile("rustfmt.toml") ? "cargo fmt --all" : undefined,
      stages: createStages({
        lint: hasConfigFile("clippy.toml") && "cargo clippy --offline --workspace",
        test: "cargo test --offline --workspace --no-fail-fast",
      }),
    };
  },

  // Without --offline, so that it also downloads for a --manifest-path outside the workspace.
  buildPrecompileCommand({ command }) {
    if (command.startsWith("cargo clippy")) return command.replace(" --offline", "");
    return command.startsWith("cargo test") ? command.replace("--offline", "--no-run") : undefined;
  },
};

const MAVEN_TEST = "mvn -B -o -fae test";
/** Options that select profiles and modules. */
const MAVEN_SCOPE_OPTION = / (?:-P ?|--activate-profiles |-pl |--projects )\S+| -am\b/g;

export const MAVEN: Ecosystem = {
  manifests: ["pom.xml"],

  classifyCommand(command) {
    if (!/^(?:mvn|\.\/mvnw)\b(?!.*(?:skipTests|test\.skip=true|deploy))/.test(command)) return undefined;
    const runsTests = / (?:test|verify|package|install)\b/.test(command) || /^\S+(?: -\S+)*$/.test(command);
    const options = command.match(MAVEN_SCOPE_OPTION)?.join("") ?? "";
    return runsTests ? { kind: "test", command: MAVEN_TEST + options } : undefined;
  },

  async detectDefaults(_files, { testCommands }) {
    const options = testCommands[0]?.match(MAVEN_SCOPE_OPTION)?.join("") ?? "";
    // Surefire downloads its provider only when it has a class to run, so the filter matches classes and no method.
    const filter = "'-Dtest=*Test*#none' -Dsurefire.failIfNoSpecifiedTests=false -DfailIfNoTests=false";
    return {
      toolchains: { java: "*", maven: "*" },
      setup: `mvn -B -ntp test${options} ${filter} -Dmaven.test.failure.ignore && mvn -B -ntp -q clean${options}`,
      stages: createStages({ test: MAVEN_TEST }),
    };
  },
};

const GRADLE_COMMAND = "gradle --no-daemon --console=plain";

export const GRADLE: Ecosystem = {
  manifests: ["settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"],

  classifyCommand: (command) =>
    /^(?:gradle|\.\/gradlew) .*\b(?:test|check|build)\b/.test(command) ? { kind: "test" } : undefined,

  async detectDefaults(files) {
    // The wrapper itself is not used, because it downloads Gradle from GitHub.
    const wrapper = await files.readText("gradle/wrapper/gradle-wrapper.properties");
    // `test` downloads the runtime classpath before it fails for lack of a matching test.
    const resolveClasspath = ignoreFailure(`${GRADLE_COMMAND} --continue test --tests none`);
    const gradle = /gradle-(\d+\.\d+)/.exec(wrapper)?.[1];
    const major = Number.parseInt(gradle ?? "", 10);
    return {
      // Gradle does not start on a JDK that is newer than itself.
      toolchains: { java: major < 8 ? "11" : major < 9 ? "17" : ">=17", gradle: gradle ?? "*" },
      setup: `${GRADLE_COMMAND} testClasses && ${resolveClasspath}`,
      stages: createStages({ test: `${GRADLE_COMMAND} --offline --continue test` }),
    };
  },
};

export const CMAKE: Ecosystem = {
  manifests: ["CMakeLists.txt"],

  classifyCommand(command) {
    if (command.startsWith("ctest")) return { kind: "test" };
    return /^cmake (?!--(?:build|install|version))/.test(command) ? { kind: "setup", command } : undefined;
  },

  async detectDefaults(files, { setupCommands }) {
    const hasTests = /enable_testing|include ?\( ?CTest|add_subdirectory ?\( ?tests?/i.test(
      await files.readText("CMakeLists.txt"),
    );
    const options = setupCommands.join(" ").match(/ -D ?(?!CMAKE_\w+_(?:COMPILER|FILE))\w+=\w+(?= |$)/g) ?? [];
    return {
      toolchains: { cmake: "*", gcc: "*" },
      // Configuring during setup lets FetchContent use the network, and excludes the directory from changes.
      setup: `cmake -S . -B .cmake-build${options.join("")}`,
      stages: createStages({
        build: 'cmake --build .cmake-build --parallel "$(nproc)"',
        test: hasTests && "ctest --test-dir .cmake-build --output-on-failure",
      }),
    };
  },
};

export const MAKE: Ecosystem = {
  manifests: ["Makefile", "GNUmakefile", "makefile"],
  classifyCommand: () => undefined,

  async detectDefaults(files) {
    const makefile = (await Promise.all(MAKE.manifests.map((name) => files.readText(name)))).join("\n");
    const findTarget = (...names: string[]) => {
      const target = names.find((name) => new RegExp(`^${name} *:(?!=)`, "m").test(makefile));
      return target && `make ${target}`;
    };
    const test = findTarget("test", "tests", "check");
    return {
      toolchains: {},
      stages: createStages({ build: test && findTarget("all", "build"), lint: findTarget("lint"), test }),
    };
  },
};
