import { type DuplicateOracle, EQUAL_TITLE_ORACLE } from "../duplicates.ts";
import { callFinish, callTool } from "../steps.ts";
import type { Turn } from "../turn.ts";

/** Matches the items that can be a target: not those that are closed unresolved or unmerged. */
const ITEM_HEADER_PATTERN = /^#(\d+) \((issue|pull request), (open|merged|closed as)[^,]*, opened (\S+)\) (.*)$/gm;

/**
 * Calls the shown items of one kind duplicates if `oracle` does. The canonical item is the job's choice, or else a
 * resolved item, or else the oldest.
 */
export const createTriager = (oracle: DuplicateOracle) => (turn: Turn) => {
  const preferredNumbers = (/^canonical: (.*)/m.exec(turn.task)?.[1].match(/\d+/g) ?? []).map(Number);
  const getRank = ({ number, state }) => (preferredNumbers.includes(number) ? 0 : state === "open" ? 2 : 1);
  const shownItems = [...turn.task.matchAll(ITEM_HEADER_PATTERN)]
    .filter(([header]) => !/^[^,]*, closed as duplicate/.test(header))
    .map(([, number, kind, state, opened, title]) => ({
      number: Number(number),
      kind,
      state,
      opened,
      title: title.trim(),
    }))
    .sort(
      (left, right) =>
        getRank(left) - getRank(right) || left.opened.localeCompare(right.opened) || left.number - right.number,
    );
  const assignedNumbers = turn.task.split("\n").at(-1).match(/\d+/g).map(Number);
  const assignedItems = shownItems.filter(({ number }) => assignedNumbers.includes(number));
  const listGroup = (item) =>
    shownItems.filter((other) => other.kind === item.kind && oracle.areDuplicates(item, other));

  const pulls = assignedItems.filter((item) => item.kind === "pull request" && listGroup(item)[0] !== item);
  if (pulls.length > 0 && turn.calls.length === 0) {
    const numbers = new Set(pulls.flatMap((pull) => [pull.number, listGroup(pull)[0].number]));
    return [...numbers].map((number) => callTool("read_diff", { number }));
  }

  const items = assignedItems.map((item) => {
    const { number, kind } = item;
    const [canonical, duplicate] = listGroup(item);
    const fix = kind === "issue" ? "narrow" : "none";
    if (!duplicate) return { number, verdict: "independent", reason: "No other item is the same.", fix };
    if (canonical === item) {
      const reason = preferredNumbers.includes(number)
        ? "The job names it."
        : "It is the oldest open item of its group.";
      return { number, verdict: "canonical", reason, fix };
    }
    const evidence = [item, canonical].map(({ number, title }) => ({ item: number, quote: title }));
    return { number, verdict: "duplicate", target: canonical.number, reason: oracle.reason, evidence };
  });
  return callFinish({ items });
};

export default createTriager(EQUAL_TITLE_ORACLE);
