import { callFinish } from "../steps.ts";

export default () => callFinish({ setup: null, test: null, summary: "The fake model cannot repair an environment." });
