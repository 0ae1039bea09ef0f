import { callFinish } from "../steps.ts";
import type { Turn } from "../turn.ts";

/** Drafts the same issue for every dependent repository. */
export default ({ schema }: Turn) => {
  const { enum: names, const: singleName } = schema.properties.issues.items.properties.repository;
  const issue = { title: "Update to the merged change", body: "This draft is scripted." };
  return callFinish({ issues: (names ?? [singleName]).map((repository) => ({ repository, ...issue })) });
};
