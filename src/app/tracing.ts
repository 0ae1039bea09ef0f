import { context, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, TracerProvider } from "@opentelemetry/sdk-trace";
import type { Logger } from "pino";

/** Exports spans to an OTLP collector. The returned function flushes the remaining spans and stops the export. */
export function startTraceExport(variables: Record<string, string | undefined>, log: Logger): () => Promise<void> {
  // The SDK reads its `OTEL_*` settings from `process.env`, which does not include the variables of `.env`.
  Object.assign(
    process.env,
    Object.fromEntries(Object.entries(variables).filter(([name]) => name.startsWith("OTEL_"))),
  );
  const provider = new TracerProvider({
    resource: defaultResource()
      .merge(resourceFromAttributes({ "service.name": "claw" }))
      .merge(detectResources({ detectors: [envDetector] })),
    spanProcessors: [new BatchSpanProcessor({ exporter: new OTLPTraceExporter() })],
  });
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  trace.setGlobalTracerProvider(provider);
  return () =>
    provider.shutdown().catch((error: unknown) => log.warn({ err: error }, "Failed to flush the remaining spans"));
}
