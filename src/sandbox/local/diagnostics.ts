import { existsSync, readFileSync } from "node:fs";
import type { SafeMarkdown } from "../../lib/safe-markdown.ts";
import * as messages from "../messages.ts";
import { SANDBOX_NODE_PATH } from "./host-mounts.ts";

const CONTAINER_MARKER_PATHS = ["/.dockerenv", "/run/.containerenv", "/var/run/secrets/kubernetes.io"];
const APPARMOR_SYSCTL = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";

export interface HostInfo {
  platform: string;
  isContainer: boolean;
  hasAppArmorRestriction: boolean;
}

export function getHostInfo(): HostInfo {
  return {
    platform: process.platform,
    isContainer: CONTAINER_MARKER_PATHS.some((path) => existsSync(path)),
    hasAppArmorRestriction: existsSync(APPARMOR_SYSCTL) && readFileSync(APPARMOR_SYSCTL, "utf8").trim() === "1",
  };
}

/** Returns the likely cause of a bubblewrap failure that printed `stderr`, and how the operator can fix it. */
export function diagnoseBubblewrapFailure(host: HostInfo, stderr: string): SafeMarkdown {
  if (host.platform !== "linux") return messages.LINUX_REQUIRED;
  if (stderr.includes("bwrap: not found")) return messages.BUBBLEWRAP_MISSING;
  if (stderr.includes(SANDBOX_NODE_PATH)) return messages.formatBubblewrapFailure(stderr, "nodeLibraries");
  if (stderr.includes("Unknown option")) return messages.formatBubblewrapFailure(stderr, "oldVersion");
  if (host.isContainer) return messages.formatBubblewrapFailure(stderr, "container");
  if (host.hasAppArmorRestriction) return messages.formatBubblewrapFailure(stderr, "appArmor");
  return messages.formatBubblewrapFailure(stderr, "userNamespaces");
}
