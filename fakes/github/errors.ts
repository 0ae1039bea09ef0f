/** An error response with GitHub's status code and message. */
export class ApiError extends Error {
  readonly status: number;
  readonly errors?: unknown[];
  readonly headers?: Record<string, string>;

  constructor(status: number, message: string, details: { errors?: unknown[]; headers?: Record<string, string> } = {}) {
    super(message);
    this.status = status;
    this.errors = details.errors;
    this.headers = details.headers;
  }
}

export function throwApiError(status: number, message: string): never {
  throw new ApiError(status, message);
}

export function requireFound<T>(value: T | undefined | null | false): T {
  return value || throwApiError(404, "Not Found");
}

export function throwValidationError(resource: string, field: string, code: string, message?: string): never {
  throw new ApiError(422, "Validation Failed", { errors: [{ resource, field, code, message }] });
}

export function requireString(value: unknown, name: string): string {
  if (typeof value === "string") return value;
  const problem =
    value === undefined ? `"${name}" wasn't supplied.` : `For 'properties/${name}', ${value} is not a string.`;
  return throwApiError(422, `Invalid request.\n\n${problem}`);
}

export function requireOneOf<T>(value: T, allowed: readonly T[], name: string): T {
  if (allowed.includes(value)) return value;
  return throwApiError(
    422,
    `Invalid request.\n\nFor 'properties/${name}', ${value} is not a member of ${JSON.stringify(allowed)}.`,
  );
}

/** Requires a non-blank string of at most `maxLength` code points, which is how GitHub measures length. */
export function requireText(value: unknown, resource: string, field: string, maxLength = 65_536) {
  if (!requireString(value, field).trim())
    throwValidationError(resource, field, "missing_field", `${field} cannot be blank`);
  return parseOptionalText(value, resource, field, maxLength);
}

export function parseOptionalText(value: unknown, resource: string, field: string, maxLength = 65_536) {
  if (value === undefined || value === null || value === "") return null;
  const text = requireString(value, field);
  if (text.length > maxLength && [...text].length > maxLength) {
    throwValidationError(resource, field, "custom", `${field} is too long (maximum is ${maxLength} characters)`);
  }
  return text;
}
