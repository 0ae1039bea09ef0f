import { callFinish } from "../steps.ts";

export default () => callFinish({ summary: "This review is scripted, and finds nothing.", findings: [] });
