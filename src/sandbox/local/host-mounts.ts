import { existsSync, lstatSync, readdirSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, relative } from "node:path";
import { resolvePackagePath } from "../../lib/package-path.ts";
import { OperatorError } from "../../lib/user-error.ts";
import { HOME } from "../sandbox.ts";

/** The path in the sandbox of the Node binary that runs Claw. */
export const SANDBOX_NODE_PATH = "/opt/node/bin/node";

const SYSTEM_DIRECTORIES = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];
const SYSTEM_PATH = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/local/go/bin", "/usr/sbin"];

/** The rest of /etc is not mounted, because even npmrc, pip.conf and gitconfig can contain tokens. */
const ETC_ALLOWLIST = [
  ["alternatives", "ld.so.cache", "os-release", "protocols", "services", "mime.types"],
  ["ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates/extracted"],
  ["pki/tls/certs", "pki/tls/cert.pem", "pki/ca-trust/extracted"],
].flat();
const USR_CONFIG_DIRECTORIES = ["/usr/etc", "/usr/local/etc"];
/** Created explicitly, because bubblewrap creates missing parents of a mount point with mode 0700. */
const MOUNT_PARENT_DIRECTORIES = [
  ["/home", "/var", "/opt/tools", "/opt/node/bin", "/opt/node/include", "/opt/node/lib/node_modules"],
  ETC_ALLOWLIST.map((name) => dirname(`/etc/${name}`)),
].flat();
const NODE_PACKAGES = ["npm", "corepack", "pnpm", "yarn"];

const isWithinDirectory = (directory: string, path: string): boolean => `${path}/`.startsWith(`${directory}/`);
const isSymlink = (path: string): boolean => lstatSync(path).isSymbolicLink();

/** Mounts Node and its package managers, but not the rest of their prefix, which may be a home directory. */
function buildNodeMountArgs(): string[] {
  const bin = dirname(process.execPath);
  const binaryArgs = ["--ro-bind", process.execPath, SANDBOX_NODE_PATH];
  if (SYSTEM_PATH.includes(bin)) return binaryArgs;
  // Conda's Node links to shared libraries in its prefix.
  const lib = join(bin, "../lib");
  const hasSharedLibrary = existsSync(lib) && readdirSync(lib).some((name) => name.startsWith("libnode.so"));
  const parts = [
    "include/node",
    ...(hasSharedLibrary ? ["lib"] : NODE_PACKAGES.map((name) => `lib/node_modules/${name}`)),
  ];
  const links = readdirSync(bin).filter((name) => isSymlink(join(bin, name)));
  return [
    ...binaryArgs,
    ...parts.flatMap((part) => ["--ro-bind-try", join(bin, "..", part), join("/opt/node", part)]),
    ...links.flatMap((name) => {
      const target = readlinkSync(join(bin, name));
      return parts.some((part) => isWithinDirectory(`../${part}`, target))
        ? ["--symlink", target, `/opt/node/bin/${name}`]
        : [];
    }),
  ];
}

function resolveToolchainDirectory(path: string): string {
  if (!existsSync(path)) throw new OperatorError(`The sandbox toolchain ${path} does not exist.`);
  return realpathSync(path);
}

/** The host paths that every sandbox mounts read-only. */
export class HostMounts {
  readonly searchPath: string;
  readonly #staticArgs: string[];
  readonly #bindMounts: { source: string; target: string }[];
  readonly #hiddenPaths: string[];

  constructor(toolchains: readonly string[], hiddenPaths: readonly string[]) {
    const systemDirectories = SYSTEM_DIRECTORIES.filter((directory) => existsSync(directory));
    // Mount points must be outside writable directories, where a command could replace one with a symlink.
    const toolchainMounts = toolchains.map((path, index) => ({
      source: resolveToolchainDirectory(path),
      target: `/opt/tools/${index}`,
    }));
    this.#bindMounts = [
      ...systemDirectories.filter((path) => !isSymlink(path)).map((path) => ({ source: path, target: path })),
      ...toolchainMounts,
    ];
    this.#hiddenPaths = [...hiddenPaths, ...USR_CONFIG_DIRECTORIES, homedir(), process.cwd(), resolvePackagePath("")];
    this.#staticArgs = [
      ...[...new Set(MOUNT_PARENT_DIRECTORIES)].flatMap((directory) => ["--dir", directory]),
      ...this.#bindMounts.flatMap(({ source, target }) => ["--ro-bind", source, target]),
      ...systemDirectories.filter(isSymlink).flatMap((path) => ["--symlink", readlinkSync(path), path]),
      ...ETC_ALLOWLIST.flatMap((name) => ["--ro-bind-try", `/etc/${name}`, `/etc/${name}`]),
      ...buildNodeMountArgs(),
    ];
    const toolPath = toolchainMounts.flatMap(({ target }) => [`${target}/bin`, target]);
    this.searchPath = [...toolPath, dirname(SANDBOX_NODE_PATH), ...SYSTEM_PATH, `${HOME}/.local/bin`].join(":");
  }

  /** Returns bubblewrap's mount arguments. Hidden paths are resolved on each call, since some appear after startup. */
  buildArgs(): string[] {
    const hiddenPaths = [
      ...new Set(this.#hiddenPaths.filter((path) => existsSync(path)).map((path) => realpathSync(path))),
    ];
    const masks = this.#bindMounts.flatMap(({ source, target }) => {
      const maskedPaths = hiddenPaths.filter((path) => isWithinDirectory(source, path) && path !== target);
      return maskedPaths
        .filter((path) => !maskedPaths.some((other) => other !== path && isWithinDirectory(other, path)))
        .flatMap((path) => {
          const mountPoint = join(target, relative(source, path));
          return statSync(path).isDirectory()
            ? ["--tmpfs", mountPoint, "--remount-ro", mountPoint]
            : ["--ro-bind", "/dev/null", mountPoint];
        });
    });
    return [...this.#staticArgs, ...masks];
  }
}
