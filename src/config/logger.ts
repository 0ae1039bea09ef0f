import { type DestinationStream, destination, type Logger, pino } from "pino";
import { redactSecrets } from "../lib/secrets.ts";

// SDK errors carry the whole request, including its headers, so only these fields are logged.
function serializeError(error: unknown): unknown {
  if (!(error instanceof Error)) return String(error);
  const { name, message, stack, cause } = error;
  return { name, message, stack, cause: cause === undefined ? undefined : serializeError(cause) };
}

/** Creates a logger that writes JSON lines to stderr, with `secrets` and known credential formats redacted. */
export function createLogger(level: string, secrets: string[], stream: DestinationStream = destination(2)): Logger {
  return pino(
    { level, serializers: { err: serializeError } },
    { write: (line) => stream.write(redactSecrets(line, secrets)) },
  );
}
