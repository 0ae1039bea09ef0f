const REPORTS = [
  [
    "Exporting a PDF drops every embedded font",
    "Export to PDF with subset fonts: the glyph table is empty in Acrobat.",
  ],
  [
    "Websocket reconnect loop after the laptop sleeps",
    "After suspend the socket backoff timer never resets and spins.",
  ],
  ["Dark theme makes tooltips unreadable", "Tooltip foreground stays charcoal on a charcoal background."],
  ["CSV import mangles quoted semicolons", "A quoted cell holding a semicolon is split into two columns."],
];

/** Returns the report at `index` of `REPORTS`. Reports with different indexes share no significant words. */
export const createDistinctReport = (index: number, fields = {}) => ({
  title: REPORTS[index][0],
  body: REPORTS[index][1],
  ...fields,
});

/** Creates `count` old, closed, mutually unrelated issues, numbered from 1001. */
export const createClosedIssues = (count: number) =>
  Array.from({ length: count }, (_, index) => ({
    number: 1001 + index,
    title: `Chore${index} task${index}`,
    body: `note${index} detail${index}`,
    state: "closed",
    createdAt: new Date(Date.UTC(2020, 0, 1, index)).toISOString(),
  }));

/** #1 is a thread for commands. #2 and #3 are duplicates, and so are #4 and #5. */
export const TWO_DUPLICATE_PAIRS = [
  { number: 1, title: "Maintainers' inbox", author: "maintainer" },
  ...[0, 0, 1, 1].map((reportIndex, index) =>
    createDistinctReport(reportIndex, { number: index + 2, author: `reporter${index + 2}` }),
  ),
  ...createClosedIssues(30),
];
