import { stringify } from "yaml";
import { callFinish } from "../../../fakes/model/steps.ts";
import { REPO, startClaw } from "../../support/claw.ts";

export const CRASH_TITLE = "Crash when saving a file";

/** Creates reports of the same crash by outsiders, with one day between consecutive numbers. */
export const createCrashReports = (...numbers: number[]) => numbers.map((number) => createIssue(number));

export const createIssue = (number: number, overrides = {}) => ({
  number,
  title: CRASH_TITLE,
  body: `Report ${number}: the editor dies on save.`,
  author: "outsider",
  createdAt: new Date(Date.UTC(2024, 0, number)).toISOString(),
  ...overrides,
});

/** Creates a judgment whose evidence is valid for items titled `CRASH_TITLE`. */
export const createJudgment = (number: number, verdict: string, target: number | null = null, overrides = {}) => ({
  number,
  verdict,
  target,
  reason: `Reason for ${number}.`,
  evidence: [number, target].filter(Boolean).map((item) => ({ item, quote: CRASH_TITLE })),
  ...overrides,
});

export const createRange = (first: number, last: number) =>
  Array.from({ length: last - first + 1 }, (_, index) => first + index);

const JOB_DEFAULTS = {
  repo: REPO,
  cluster_id: "crash",
  mode: "execute",
  allowed_actions: ["comment", "close"],
  allow_instant_close: true,
};

export const createJobFile = (keys: object, body = "") => `---\n${stringify({ ...JOB_DEFAULTS, ...keys })}---\n${body}`;

export async function startTriage(issues: object[], options = {}) {
  const claw = await startClaw({ issues, ...options });
  return Object.assign(claw, {
    /** Makes the triager return this answer on every attempt. */
    setTriagerAnswer: (...items: object[]) => claw.model.setDefaultStep("triager", () => callFinish({ items })),
    listClosedNumbers: () =>
      claw.listGatedWrites().flatMap(({ action, number }) => (action === "issue.closed" ? [number] : [])),
    /** Reads the journal of the most recent run. */
    readLatestJournal: async (): Promise<any[]> =>
      claw.services.runs.getJournal((await claw.services.runs.list())[0].id).read(),
    /** Returns the text of every comment that Claw has posted or edited. */
    getAllCommentText: () =>
      claw.github.requests
        .filter(({ method, path }) => method !== "GET" && path.includes("/comments"))
        .map(({ body }) => body?.body ?? "")
        .join("\n"),
  });
}
