import { type DuplicateOracle, EQUAL_TITLE_ORACLE } from "../duplicates.ts";
import { callFinish } from "../steps.ts";
import type { Turn } from "../turn.ts";

const SUMMARY_PATTERN = /^#(\d+) ("(?:[^"\\\n]|\\.)*")/gm;

/** Matches each item with those of its candidates that `oracle` calls its duplicates. */
export const createScreener = (oracle: DuplicateOracle) => (turn: Turn) => {
  const matches = turn.task.split(/^Item:$/m).flatMap((block) => {
    const [subject, ...candidates] = [...block.matchAll(SUMMARY_PATTERN)].map(([, number, title]) => ({
      number: Number(number),
      title: JSON.parse(title),
    }));
    return candidates
      .filter((candidate) => oracle.areDuplicates(subject, candidate) || oracle.isFalseMatch(subject, candidate))
      .map(({ number }) => ({ item: subject.number, candidate: number }));
  });
  return callFinish({ matches });
};

export default createScreener(EQUAL_TITLE_ORACLE);
