export const getErrorMessage = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** Whether `error` comes from a system call, such as `EACCES` from `open`. */
export const isSystemError = (error: unknown): error is NodeJS.ErrnoException =>
  error instanceof Error && "syscall" in error;
