import { callFinish, callTool } from "../steps.ts";
import type { Turn } from "../turn.ts";

export default ({ calls: [first] }: Turn) => (first ? callFinish({ code: first.output }) : callTool("read_code", {}));
