import { replyWithText } from "../steps.ts";
import type { Turn } from "../turn.ts";

export default (turn: Turn) => replyWithText(`Notes: I made ${turn.calls.length} tool calls.`);
