import { z } from "zod";

const buttonActionSchema = z.enum([
  "approve",
  "reject",
  "omit",
  "include",
  "show",
  "stop",
  "resume",
  "repo",
  "start",
  "ask",
  "drop",
]);
export type ButtonAction = z.infer<typeof buttonActionSchema>;

export const buttonSchema = z.object({ text: z.string(), callback_data: z.string() });
export type Button = z.infer<typeof buttonSchema>;

/** Parsed `callback_data`. A client can send any value, so it is authorized like a typed command. */
export interface CallbackData {
  action: ButtonAction;
  /** The id of a proposal, run, repository or draft. A name could exceed Telegram's limit of 64 bytes. */
  id: string;
  argument: string;
}

export function createButton(
  text: string,
  action: ButtonAction,
  id: string | number,
  argument?: string | number,
): Button {
  return { text, callback_data: [action, id, argument].filter(Boolean).join(":") };
}

export function parseCallbackData(data: string): CallbackData | undefined {
  const [, actionName, id = "", argument = ""] = /^(\w+):(\w+)(?::(\w+))?$/.exec(data) ?? [];
  const action = buttonActionSchema.safeParse(actionName).data;
  return action && { action, id, argument };
}

export function arrangeInRows(columnCount: number, buttons: Button[]): Button[][] {
  return Array.from({ length: Math.ceil(buttons.length / columnCount) }, (_, rowIndex) =>
    buttons.slice(rowIndex * columnCount, (rowIndex + 1) * columnCount),
  );
}
