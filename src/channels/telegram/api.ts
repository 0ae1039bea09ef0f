import { Api, GrammyError } from "grammy";
import { UserError } from "../../lib/user-error.ts";
import * as messages from "./messages.ts";

/** Must exceed the timeout of a long poll. */
const REQUEST_TIMEOUT_SECONDS = 30;
const MAX_DOWNLOAD_BYTES = 20 * 1024 * 1024;

/** Whether Telegram rejected the request itself, so that a retry would fail too. */
export const isPermanentTelegramError = (error: unknown): error is GrammyError =>
  error instanceof GrammyError && [400, 403, 413].includes(error.error_code);

/** grammY declares `signal` with a polyfill's type, but accepts the native `AbortSignal` at run time. */
export const toGrammySignal = (signal: AbortSignal) => signal as unknown as Parameters<Api["getMe"]>[0];

/** A Bot API client for one bot token. */
export class BotApi extends Api {
  readonly id: number;
  readonly #fileBaseUrl: string;
  #username: string | undefined;

  constructor(token: string, apiRoot: string) {
    super(token, { apiRoot, timeoutSeconds: REQUEST_TIMEOUT_SECONDS });
    this.id = Number.parseInt(token, 10);
    this.#fileBaseUrl = `${apiRoot}/file/bot${token}`;
  }

  async getUsername(): Promise<string> {
    this.#username ??= (await this.getMe()).username ?? "";
    return this.#username;
  }

  /** The download URL contains the bot token, so no error message may include it. */
  async downloadFile(file: { file_id: string; file_size?: number | undefined }) {
    if ((file.file_size ?? 0) > MAX_DOWNLOAD_BYTES) throw new UserError(messages.FILE_TOO_LARGE);
    const { file_path: path = "" } = await this.getFile(file.file_id).catch((error: unknown) => {
      if (!isPermanentTelegramError(error)) throw error;
      throw new UserError(messages.formatDownloadRejected(error.description));
    });
    const signal = AbortSignal.timeout(REQUEST_TIMEOUT_SECONDS * 1000);
    const response = await fetch(`${this.#fileBaseUrl}/${path}`, { signal });
    if (!response.ok) throw new Error(`Telegram file download failed with status ${response.status}.`);
    return { name: path.slice(path.lastIndexOf("/") + 1), bytes: await response.bytes() };
  }
}
