import { callFinish } from "../steps.ts";
import type { Turn } from "../turn.ts";

/** Reports items with the new issue's title as duplicates, and suggests each label whose name is in the title. */
export default ({ task }: Turn) => {
  const [issue, ...candidates] = [...task.matchAll(/^<untrusted-\w+ source="#(\d+)">\n(.*)/gm)].map(
    ([, number, title]) => ({
      number: Number(number),
      title: title.toLowerCase(),
    }),
  );
  const labels = [...task.split("## New issue")[0].matchAll(/^- "(.*?)"/gm)].map(([, name]) => name);
  return callFinish({
    labels: labels.filter((name) => issue.title.includes(name.toLowerCase())),
    duplicates: candidates
      .filter(({ title }) => title === issue.title)
      .map(({ number }) => ({ number, reason: "It has the same title." })),
  });
};
