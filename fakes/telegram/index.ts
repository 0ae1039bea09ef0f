import { randomBytes } from "node:crypto";
import { type Context, Hono } from "hono";
import { startServer } from "../http.ts";
import { createBotMethods } from "./methods.ts";
import { BOT, getUserId, TelegramState } from "./state.ts";
import { createUserClient } from "./users.ts";
import { ApiError } from "./validation.ts";

interface TelegramOptions {
  /** Users who have started the bot. A bot cannot initiate a chat with any other user. */
  started?: string[];
  /** The ids of the groups that the bot is a member of. */
  groups?: number[];
  /** Whether to enforce Telegram's rate limits with status 429. */
  limits?: boolean;
  record?: boolean;
}

/** Starts a fake of the Bot API with one bot. */
export async function startTelegram({
  started = ["maintainer"],
  groups = [],
  limits = false,
  record,
}: TelegramOptions = {}) {
  const token = `${BOT.id}:AA${randomBytes(25).toString("base64url")}`;
  const state = new TelegramState();
  const methods = createBotMethods(state, limits);
  for (const id of [...started.map(getUserId), ...groups]) state.openChat(id);

  const app = new Hono<any>();
  app.post("/_press", async (c) => {
    const { user, data } = await c.req.json().catch(() => ({}));
    if (typeof user !== "string" || typeof data !== "string") return c.json({ error: "Send {user, data}." }, 400);
    createUserClient(state, user).press(data);
    return c.json({ ok: true });
  });
  app.get("/file/:bot/voice/:name", (c) => {
    const file = c.req.param("bot") === `bot${token}` && state.files.get(c.req.param("name").replace(/\.oga$/, ""));
    if (!file) throw new ApiError(404, "Not Found");
    return c.body(new Uint8Array(file));
  });
  app.post("/:bot/:method", async (c) => {
    if (c.req.param("bot") !== `bot${token}`) throw new ApiError(401, "Unauthorized");
    if (!Object.hasOwn(methods, c.req.param("method"))) throw new ApiError(404, "Not Found");
    const disconnect = new AbortController();
    c.env.outgoing.on("close", () => disconnect.abort());
    return c.json({
      ok: true,
      result: (await methods[c.req.param("method")](await parseParams(c), disconnect.signal)) ?? true,
    });
  });
  app.onError((error) => {
    const { code = 500, message, parameters } = error as ApiError;
    return Response.json({ ok: false, error_code: code, description: message, parameters }, { status: code });
  });

  const server = await startServer(app, { record });
  const deliveryLoop = state.updates.runDeliveryLoop(server.closing);
  return {
    ...server,
    token,
    bot: BOT,
    state,
    updates: state.updates,
    actAs: (login: string) => createUserClient(state, login),
    /** Replaces a group with a supergroup, without a service message, as when the bot was offline for a day. */
    migrateGroup(oldId: number, newId: number) {
      state.openChat(oldId).migratedTo = state.openChat(newId).id;
    },
    /** Lists the bot's messages, with edits applied, in the chat with a login or in the group with an id. */
    listMessages: (chat: string | number = "maintainer") =>
      state.chats.get(typeof chat === "string" ? getUserId(chat) : chat)?.messages ?? [],
    async close() {
      await server.close();
      await deliveryLoop;
    },
  };
}

async function parseParams(c: Context) {
  const boundary = /^multipart\/form-data; boundary=(.+)/.exec(c.req.header("content-type") ?? "")?.[1];
  const body = await c.req.text();
  if (!boundary) return JSON.parse(body || "{}");
  // grammY writes part headers without spaces or quotes. Telegram accepts them, but Node's multipart parser does not.
  const params: any = { files: {} };
  for (const part of `\r\n${body}`.split(`\r\n--${boundary}`).slice(1, -1)) {
    const [, headers, value] = /^([\s\S]*?)\r\n\r\n([\s\S]*)$/.exec(part);
    const [, name, fileName] = /\bname="([^"]+)"(?:; ?filename="?([^"\r]+))?/.exec(headers);
    if (fileName) params.files[name] = { name: fileName, text: value };
    else params[name] = name.startsWith("reply_") ? JSON.parse(value) : value;
  }
  return params;
}
