import { open } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { withStorageServices } from "../app/storage-services.ts";
import { verifyChain } from "../approvals/ledger.ts";
import { isSystemError } from "../lib/errors.ts";
import { formatCount } from "../lib/format.ts";
import { OperatorError } from "../lib/user-error.ts";

async function* appendNewlines(lines: AsyncIterable<string>): AsyncGenerator<string> {
  for await (const line of lines) yield `${line}\n`;
}

export async function exportLedger(): Promise<void> {
  try {
    await withStorageServices(({ ledger }) =>
      pipeline(appendNewlines(ledger.readLines()), process.stdout, { end: false }),
    );
  } catch (error) {
    // A reader such as `head` may close the pipe early.
    if (!(isSystemError(error) && error.code === "EPIPE")) throw error;
  }
}

export async function verifyLedger(path: string | undefined): Promise<void> {
  const { entries, head } = path
    ? await verifyLedgerFile(path)
    : await withStorageServices(({ ledger }) => ledger.verify());
  console.log(`The ledger is intact: ${formatCount(entries, "entry")}${head && `, the last with hash ${head}`}.`);
}

async function verifyLedgerFile(path: string) {
  try {
    const file = await open(path);
    return await verifyChain(file.readLines()).finally(() => file.close());
  } catch (error) {
    throw isSystemError(error) ? new OperatorError(`Cannot read ${path}: ${error.message}`) : error;
  }
}
