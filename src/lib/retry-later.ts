/** Reschedules the job after `waitMs` without counting as a failure, for example on a rate limit or a pause. */
export class RetryLaterError extends Error {
  override readonly name = "RetryLaterError";
  readonly waitMs: number;

  constructor(reason: string, waitMs: number) {
    super(reason);
    this.waitMs = waitMs;
  }
}
