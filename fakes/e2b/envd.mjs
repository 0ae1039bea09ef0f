// A fake of envd, E2B's daemon. It runs inside bubblewrap for the lifetime of its sandbox. As with the real daemon,
// a command outlives its client and its deadline, a signal reaches only one process, and output is unlimited.
import { spawn } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import { mkdir, open, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { basename, dirname, resolve } from "node:path";
import { pipeline } from "node:stream";
import { buffer } from "node:stream/consumers";

const HOME = "/home/user";
const END_OF_STREAM = 2;
const processes = new Map();

function encodeFrame(message, flags = 0) {
  const body = Buffer.from(JSON.stringify(message));
  const header = Buffer.from([flags, 0, 0, 0, 0]);
  header.writeUInt32BE(body.length, 1);
  return Buffer.concat([header, body]);
}

function sendJson(response, status, body) {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

function startProcess(request, body, response) {
  const { process: config, pty, stdin } = JSON.parse(body.subarray(5));
  const sendEvent = (event) => response.writableEnded || response.write(encodeFrame({ event }));
  const endStream = (error) => response.writableEnded || response.end(encodeFrame({ error }, END_OF_STREAM));
  response.writeHead(200, { "content-type": "application/connect+json" });
  const cwd = resolve(HOME, config.cwd ?? ".");
  if (!existsSync(cwd)) return endStream({ code: "invalid_argument", message: `cwd '${cwd}' does not exist` });

  // Node's stdio pipes are sockets. Piping through `cat` gives the command real pipes, as envd does.
  const pipedCommand = [
    "bash",
    "--norc",
    "-c",
    'exec "$@" > >(exec cat) 2> >(exec cat >&2)',
    "-",
    config.cmd,
    ...config.args,
  ];
  const terminalCommand = `stty cols ${pty?.size.cols} rows ${pty?.size.rows}; exec ${config.cmd} ${config.args.join(" ")}`;
  const [program, ...args] = pty ? ["script", "-qec", terminalCommand, "/dev/null"] : pipedCommand;
  const stdio = [pty || stdin ? "pipe" : "ignore", "pipe", "pipe"];
  const child = spawn(program, args, { cwd, env: { ...process.env, ...config.envs }, stdio, detached: true });
  processes.set(child.pid, child);
  sendEvent({ start: { pid: child.pid } });
  child.stdin?.on("error", () => {});
  for (const name of ["stdout", "stderr"]) {
    child[name].on("data", (chunk) => sendEvent({ data: { [pty ? "pty" : name]: chunk.toString("base64") } }));
  }
  child.on("close", (code) => {
    processes.delete(child.pid);
    sendEvent({ end: { exitCode: code ?? -1, exited: code !== null, status: `exit status ${code}` } });
    endStream();
  });
  const timeoutMs = Number(request.headers["connect-timeout-ms"]);
  if (timeoutMs)
    setTimeout(() => endStream({ code: "deadline_exceeded", message: "context deadline exceeded" }), timeoutMs);
}

const createProcessHandler = (handle) => (_request, body, response) => {
  const message = JSON.parse(body);
  const child = processes.get(message.process.pid);
  if (!child) return sendJson(response, 404, { code: "not_found", message: "process not found" });
  handle(child, message);
  sendJson(response, 200, {});
};

const createFileHandler = (handle) => (request, body, response, url) => {
  const path = resolve(HOME, url.searchParams.get("path"));
  if (existsSync(path) && statSync(path).isDirectory()) {
    return sendJson(response, 400, { code: 400, message: `path '${path}' is a directory` });
  }
  return handle(path, request, body, response);
};

const routes = {
  "GET /health": (_request, _body, response) => response.writeHead(204).end(),
  "POST /process.Process/Start": startProcess,
  "POST /process.Process/SendSignal": createProcessHandler((child, { signal }) =>
    child.kill(signal.replace("SIGNAL_", "")),
  ),
  "POST /process.Process/SendInput": createProcessHandler((child, { input }) =>
    child.stdin.write(Buffer.from(input.pty ?? input.stdin, "base64")),
  ),
  "GET /files": createFileHandler(async (path, _request, _body, response) => {
    if (!existsSync(path)) return sendJson(response, 404, { code: 404, message: `path '${path}' does not exist` });
    const file = await open(path);
    response.writeHead(200, { "content-type": "application/octet-stream" });
    pipeline(file.createReadStream(), response, () => {});
  }),
  "POST /files": createFileHandler(async (path, request, body, response) => {
    const type = request.headers["content-type"];
    const upload = new Response(body, { headers: { "content-type": type } });
    const file = type === "application/octet-stream" ? upload : (await upload.formData()).get("file");
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, Buffer.from(await file.arrayBuffer()));
    sendJson(response, 200, [{ name: basename(path), type: "file", path }]);
  }),
};

createServer(async (request, response) => {
  const url = new URL(request.url, "http://envd");
  const route = routes[`${request.method} ${url.pathname}`];
  try {
    if (route) await route(request, await buffer(request), response, url);
    else sendJson(response, 404, { code: "unimplemented", message: "The fake envd does not implement this endpoint." });
  } catch (error) {
    if (response.headersSent) response.destroy();
    else sendJson(response, 500, { code: 500, message: error.message });
  }
}).listen("/tmp/.envd.sock", () => console.log("ready"));
