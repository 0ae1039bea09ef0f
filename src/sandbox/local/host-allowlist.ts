import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import { BlockList, isIPv6 } from "node:net";
import { networkInterfaces } from "node:os";
import { LRUCache } from "lru-cache";
import { PACKAGE_REGISTRIES } from "../sandbox.ts";

/** The proxy denied a request. The message is returned to the sandboxed client with status 403. */
export class EgressDeniedError extends Error {
  override readonly name = "EgressDeniedError";
}

const PRIVATE_RANGES = [
  ["0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24"],
  ["192.168.0.0/16", "198.18.0.0/15", "224.0.0.0/3", "168.63.129.16/32"],
  ["::/96", "64:ff9b::/96", "64:ff9b:1::/48", "2002::/16", "fc00::/7", "fe80::/9", "ff00::/8"],
].flat();

const DNS_CACHE_TTL_MS = 30_000;

const getAddressFamily = (address: string) => (isIPv6(address) ? "ipv6" : "ipv4");

/** Whether `address` belongs to this machine, its local network or its cloud provider. */
export function isPrivateAddress(address: string): boolean {
  const ranges = new BlockList();
  for (const [network = "", prefixLength] of PRIVATE_RANGES.map((range) => range.split("/"))) {
    ranges.addSubnet(network, Number(prefixLength), getAddressFamily(network));
  }
  for (const networkInterface of Object.values(networkInterfaces()).flat()) {
    if (networkInterface) ranges.addAddress(networkInterface.address, getAddressFamily(networkInterface.address));
  }
  return ranges.check(address, getAddressFamily(address));
}

/** An entry without a port matches ports 80 and 443. */
function matchesHostEntry(entry: string, host: string, port: number): boolean {
  const [, name = "", ports = "80 443"] = /^(.*?)(?::(\d+))?$/.exec(entry.toLowerCase()) ?? [];
  const isSameHost = name.startsWith("*.") ? host.endsWith(name.slice(1)) : host === name;
  return isSameHost && ports.split(" ").includes(String(port));
}

/** The hosts that one command may connect to. */
export class HostAllowlist {
  readonly hosts: readonly string[];
  readonly #privateHosts: readonly string[];
  /** `lookup` occupies a thread of libuv's small pool, so the connections of an install share one call for each host. */
  readonly #resolutions = new LRUCache<string, { addresses: LookupAddress[]; isPrivate: boolean }>({
    max: 100,
    ttl: DNS_CACHE_TTL_MS,
    async fetchMethod(host) {
      const addresses = await lookup(host, { all: true });
      return { addresses, isPrivate: addresses.some(({ address }) => isPrivateAddress(address)) };
    },
  });

  /** `privateHosts` are the operator's package mirrors, so they are allowed whenever all `PACKAGE_REGISTRIES` are. */
  constructor(hosts: readonly string[], privateHosts: readonly string[]) {
    this.hosts = PACKAGE_REGISTRIES.every((host) => hosts.includes(host)) ? [...hosts, ...privateHosts] : hosts;
    this.#privateHosts = privateHosts;
  }

  /**
   * Returns the validated addresses of `host`. Callers must connect to these, or DNS rebinding could bypass the check.
   */
  async resolve(host: string, port: number): Promise<LookupAddress[]> {
    if (!this.hosts.some((entry) => matchesHostEntry(entry, host, port))) {
      throw new EgressDeniedError(`${host}:${port} is not among the hosts that this command may reach.`);
    }
    const { addresses, isPrivate } = await this.#resolutions.forceFetch(host);
    const isPrivateHost = this.#privateHosts.some((entry) => matchesHostEntry(entry, host, port));
    if (isPrivate && !isPrivateHost) {
      throw new EgressDeniedError(
        `${host} has a private address, and the operator has not listed it as a private host.`,
      );
    }
    return addresses;
  }
}
