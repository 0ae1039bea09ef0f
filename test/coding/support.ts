export { REPO } from "../../fakes/claw.ts";
export * from "../../fakes/sample-project.ts";

export const getLastRun = async (claw) => (await claw.services.runs.list())[0];
