/** Returns a `catch` handler that ignores `codes`, for file operations that may race with another process. */
export function ignoreErrorCodes(...codes: string[]): (error: NodeJS.ErrnoException) => undefined {
  return (error) => {
    if (!codes.includes(error.code ?? "")) throw error;
  };
}
