#!/usr/bin/env node
import { enableCompileCache } from "node:module";
import { resolvePackagePath } from "../lib/package-path.ts";
import { runProgram } from "./run-program.ts";

// Each command imports its modules on demand, so the cache covers them. Its default location, the shared temporary
// directory, may be writable by other users.
enableCompileCache(resolvePackagePath("node_modules/.cache/node-compile"));

await runProgram(process.argv.slice(2));
