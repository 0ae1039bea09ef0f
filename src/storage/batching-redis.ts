import { Redis } from "ioredis";

/**
 * Sends the commands of one event loop iteration in one socket write. That saves a system call per command, and lets
 * Redis fsync its append-only file once per batch. Unlike `enableAutoPipelining`, it never waits for an earlier reply.
 */
export class BatchingRedis extends Redis {
  override sendCommand(...args: Parameters<Redis["sendCommand"]>): unknown {
    const { stream } = this;
    if (this.status === "ready" && !stream.writableCorked) {
      stream.cork();
      setImmediate(() => stream.uncork());
    }
    return super.sendCommand(...args);
  }
}
