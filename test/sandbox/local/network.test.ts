import { afterAll, beforeAll, expect, it } from "vitest";
import { createTestSandboxProvider, startRecordingServer } from "../../../fakes/sandbox.ts";
import { HostAllowlist, isPrivateAddress } from "../../../src/sandbox/local/host-allowlist.ts";
import { PACKAGE_REGISTRIES, type Sandbox } from "../../../src/sandbox/sandbox.ts";

let mirror;
let internal;
let local;
let sandbox: Sandbox;
beforeAll(async () => {
  [mirror, internal] = await Promise.all([startRecordingServer("mirror"), startRecordingServer("internal")]);
  local = createTestSandboxProvider({ privateHosts: [mirror.host] });
  sandbox = await local.provider.create("run");
});
afterAll(async () => {
  await local.close();
  mirror.close();
  internal.close();
});

it("allows the operator's mirror together with the registries, by proxy or by tunnel", async () => {
  const script = `curl -fsS ${mirror.url}; curl -fsS --proxytunnel ${mirror.url}`;
  expect((await sandbox.run(script, { hosts: PACKAGE_REGISTRIES })).stdout).toBe("mirrormirror");
});

it("does not reach a private address that only the repository lists", async () => {
  const hostByName = internal.host.replace("127.0.0.1", "localhost");
  const script = `curl -s ${internal.url}; curl -s http://${hostByName}; curl -sp -w %{http_connect} ${internal.url}; curl -s --noproxy '*' ${internal.url}`;
  const { stdout } = await sandbox.run(script, { hosts: [internal.host, hostByName, mirror.host] });
  expect(stdout).toMatch(/127.0.0.1 has a private address.*\n.*localhost has a private address.*\n403$/);
  expect(internal.requests).toEqual([]);
});

it("denies host URLs outside the service's path", async () => {
  const paths = ["/v1/models?a=1", "/admin", "/v1/../admin", "/v1/..%2fadmin", "/v1x", `//${internal.host}/v1`];
  const script = `for path; do curl -s --path-as-is -o /dev/null -w '%{http_code} ' "$(dirname $CLAW_SERVICE_URL)$path"; done
    curl -s ${mirror.url}/direct`;
  mirror.requests.length = 0;
  const { stdout } = await sandbox.run(["sh", "-c", script, "sh", ...paths], { service: `${mirror.url}/v1/` });
  expect(stdout).toBe("200 403 403 403 403 403 ");
  expect([...mirror.requests, ...internal.requests]).toEqual(["GET /v1/models?a=1"]);
});

it("responds to a malformed request with an error and keeps serving", async () => {
  // Bash's builtin printf writes line by line, and gets SIGPIPE if the proxy has already rejected the first line.
  const buildSendCommand = (line: string) =>
    `exec 3<>/dev/tcp/127.0.0.1/$port; env printf '${line}\\r\\nHost: x\\r\\n\\r\\n' >&3; head -c 12 <&3; echo`;
  const lines = ["nonsense", "GET / HTTP/1.1", "CONNECT [ HTTP/1.1"].map(buildSendCommand);
  const script = ["port=$(echo $http_proxy | cut -d: -f3)", ...lines, `curl -s ${mirror.url}`].join("\n");
  expect((await sandbox.run(script, { hosts: [mirror.host] })).stdout).toBe(
    "HTTP/1.1 400\nHTTP/1.1 502\nHTTP/1.1 502\nmirror",
  );
});

it("lets a project's tests use the sandbox's own loopback", async () => {
  const serverScript = `http.createServer((_, r) => r.end("own")).listen(8080, () => child_process.exec("curl -s localhost:8080", (_, out) => { console.log(out); process.exit() }))`;
  expect((await sandbox.run(["node", "-e", serverScript], { hosts: ["other.test"] })).stdout).toBe("own\n");
});

it.each([
  ["pkg.test", "evil-pkg.test", 443],
  ["pkg.test", "pkg.test.evil.test", 443],
  ["pkg.test", "pkg.test", 22],
  ["*.pkg.test", "evilpkg.test", 443],
  ["pkg.test:8443", "pkg.test", 443],
])("%s does not allow %s:%d", async (entry, host, port) => {
  await expect(new HostAllowlist([entry], []).resolve(host, port)).rejects.toThrow("not among the hosts");
});

it("distinguishes private addresses from public ones", () => {
  const privateAddresses = [
    "127.8.0.1",
    "0.0.0.0",
    "10.1.2.3",
    "172.31.0.1",
    "192.168.1.1",
    "169.254.1.1",
    "100.64.0.1",
  ];
  expect(
    [...privateAddresses, "::1", "::", "::ffff:10.0.0.1", "fd00::1", "fe80::1"].filter(
      (address) => !isPrivateAddress(address),
    ),
  ).toEqual([]);
  expect(["198.51.100.7", "172.32.0.1", "2001:db8::1"].filter(isPrivateAddress)).toEqual([]);
});
