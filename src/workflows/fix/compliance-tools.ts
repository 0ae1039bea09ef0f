export type ComplianceCheck = "audit" | "sbom";

export interface ComplianceTool {
  name: string;
  /** An audit script exits non-zero on a vulnerability. An SBOM script prints JSON to standard output. */
  script: string;
}

interface Ecosystem extends Partial<Record<ComplianceCheck, ComplianceTool>> {
  /** A project belongs to the ecosystem if it has any of these files. */
  markerFiles: string[];
}

const defineTool = (name: string, script = name): ComplianceTool => ({ name, script });

const ENSURE_NPM_LOCKFILE =
  "{ [ -f package-lock.json ] || npm install --package-lock-only --ignore-scripts --no-audit >&2; }";

/** Installs the tool in a separate virtual environment, so that it is not listed as a dependency of the project. */
const definePythonTool = (name: string, args: string) =>
  defineTool(
    name,
    `python3 -m venv --system-site-packages --without-pip /tmp/${name} && /tmp/${name}/bin/python -m pip install -q --ignore-installed ${name} >&2 && /tmp/${name}/bin/${args}`,
  );

/** Within each group, only the first matching ecosystem is used. */
const ECOSYSTEMS: Ecosystem[][] = [
  [
    { markerFiles: ["pnpm-lock.yaml"], audit: defineTool("pnpm audit") },
    { markerFiles: [".yarnrc.yml"], audit: defineTool("yarn npm audit", "yarn npm audit --all --recursive") },
    { markerFiles: ["yarn.lock"], audit: defineTool("yarn audit") },
    {
      markerFiles: ["package.json"],
      audit: defineTool("npm audit", `${ENSURE_NPM_LOCKFILE} && npm audit`),
      sbom: defineTool("npm sbom", `${ENSURE_NPM_LOCKFILE} && npm sbom --package-lock-only --sbom-format cyclonedx`),
    },
  ],
  [
    {
      markerFiles: ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"],
      audit: definePythonTool("pip-audit", "pip-audit --progress-spinner off --path .venv/lib/python*/site-packages"),
      sbom: definePythonTool("cyclonedx-bom", "cyclonedx-py environment .venv"),
    },
  ],
  [
    {
      markerFiles: ["go.mod"],
      audit: defineTool("govulncheck", "go run golang.org/x/vuln/cmd/govulncheck@latest ./..."),
      sbom: defineTool(
        "cyclonedx-gomod",
        "go run github.com/CycloneDX/cyclonedx-gomod/cmd/cyclonedx-gomod@latest mod -json",
      ),
    },
  ],
  [
    {
      markerFiles: ["Cargo.toml"],
      audit: defineTool("cargo audit", "cargo install -q --locked cargo-audit && cargo audit"),
      sbom: defineTool("cargo sbom", "cargo install -q --locked cargo-sbom >&2 && cargo sbom"),
    },
  ],
];

export const selectComplianceTools = (check: ComplianceCheck, paths: ReadonlySet<string>): ComplianceTool[] =>
  ECOSYSTEMS.flatMap(
    (group) => group.find(({ markerFiles }) => markerFiles.some((file) => paths.has(file)))?.[check] ?? [],
  );
