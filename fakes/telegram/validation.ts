// The Bot API's request validation.

export class ApiError extends Error {
  readonly code: number;
  readonly parameters: object | undefined;

  constructor(code: number, description: string, parameters?: object) {
    super(description);
    this.code = code;
    this.parameters = parameters;
  }
}

export const createBadRequestError = (reason: string) => new ApiError(400, `Bad Request: ${reason}`);

const TAG_PATTERN = /^(b|strong|i|em|u|ins|s|strike|del|tg-spoiler|a|code|pre|blockquote)$/;
const ENTITIES = { "&lt;": "<", "&gt;": ">", "&amp;": "&", "&quot;": '"' };
const TOKEN_PATTERN = /<(\/?)([a-z-]+)((?: [a-z-]+(?:="[^"<>]*")?)*)>|&(?:lt|gt|amp|quot|#\d+);|[<>&]|[^<>&]+/g;

/** Validates Telegram's HTML subset and returns the rendered text. */
export function parseHtml(html: string): string {
  const openTags: string[] = [];
  let text = "";
  for (const { 0: token, 1: slash, 2: name, index } of html.matchAll(TOKEN_PATTERN)) {
    const createParseError = (reason: string) =>
      createBadRequestError(`can't parse entities: ${reason} at byte offset ${index}`);
    if (/^[<>&]$/.test(token)) throw createParseError(`Unescaped "${token}"`);
    if (!name) {
      text += token.startsWith("&") ? (ENTITIES[token] ?? String.fromCodePoint(Number(token.slice(2, -1)))) : token;
    } else if (!TAG_PATTERN.test(name)) {
      throw createParseError(`Unsupported start tag "${name}"`);
    } else if (slash) {
      if (openTags.pop() !== name) throw createParseError("Unmatched end tag");
    } else {
      const isInCode = openTags.includes("code") || (openTags.includes("pre") && name !== "code");
      if (isInCode || (name === "blockquote" && openTags.includes(name)))
        throw createParseError(`"${name}" cannot be nested here`);
      openTags.push(name);
    }
  }
  if (openTags.length > 0)
    throw createBadRequestError(`can't parse entities: Can't find end tag corresponding to "${openTags[0]}"`);
  return text;
}

export function parseText(source: string, parseMode: string | undefined, kind: "text" | "caption"): string {
  if (parseMode !== undefined && parseMode !== "HTML") throw createBadRequestError("unsupported parse_mode");
  if (/\p{Surrogate}/u.test(source)) throw createBadRequestError("strings must be encoded in UTF-8");
  const text = (parseMode ? parseHtml(source) : source).trim();
  if (kind === "text" && !text) throw createBadRequestError("message text is empty");
  if (kind === "text" && text.length > 4096) throw createBadRequestError("message is too long");
  if (kind === "caption" && text.length > 1024) throw createBadRequestError("message caption is too long");
  const entities = parseMode ? (source.match(/<[a-z][^>]*>/g) ?? []) : [];
  if (Buffer.byteLength(entities.join("")) > 9500) throw createBadRequestError("ENTITIES_TOO_LONG");
  return text;
}

export function parseButtons(markup: any): { text: string; callback_data?: string }[] {
  const rows = markup?.inline_keyboard ?? [];
  const buttons = rows.flat();
  if (buttons.length > 100 || rows.some((row) => row.length > 8))
    throw createBadRequestError("reply markup is too long");
  for (const { text, url, callback_data: data } of buttons) {
    if (!text || (url === undefined) === (data === undefined))
      throw createBadRequestError("can't parse inline keyboard button");
    if (data !== undefined && (!data || Buffer.byteLength(data) > 64))
      throw createBadRequestError("BUTTON_DATA_INVALID");
  }
  return buttons;
}

export function validateCommands(commands: any[]): void {
  if (commands.length > 100) throw createBadRequestError("BOT_COMMANDS_TOO_MUCH");
  for (const { command, description } of commands) {
    if (!/^[a-z\d_]{1,32}$/.test(command)) throw createBadRequestError("BOT_COMMAND_INVALID");
    if (!description || description.length > 256) throw createBadRequestError("BOT_COMMAND_DESCRIPTION_INVALID");
  }
}

/** Allows 20 writes per minute in a group. In a private chat, allows 1 per second averaged over 30 s. */
export function enforceRateLimit(chat: { type: string; writeTimes: number[] }): void {
  const [maxWrites, windowMs] = chat.type === "private" ? [30, 30_000] : [20, 60_000];
  const waitMs = (chat.writeTimes.at(-maxWrites) ?? 0) + windowMs - Date.now();
  const seconds = Math.ceil(waitMs / 1000);
  if (waitMs > 0) throw new ApiError(429, `Too Many Requests: retry after ${seconds}`, { retry_after: seconds });
  chat.writeTimes.push(Date.now());
}
