import { type Attributes, type Span, SpanStatusCode, trace } from "@opentelemetry/api";

/** Runs `operation` in a span. Only the type of an error is recorded, because messages can quote private content. */
export function runInSpan<T>(name: string, attributes: Attributes, operation: (span: Span) => Promise<T>): Promise<T> {
  return trace.getTracer("claw").startActiveSpan(name, { attributes }, async (span) => {
    try {
      return await operation(span);
    } catch (error) {
      span.setStatus({ code: SpanStatusCode.ERROR });
      span.setAttribute("error.type", error instanceof Error ? error.constructor.name : "unknown");
      throw error;
    } finally {
      span.end();
    }
  });
}
