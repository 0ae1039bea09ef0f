import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { afterAll, expect, test } from "vitest";
import { readBacklog } from "../../src/backlog/file.ts";

const directory = mkdtempSync(join(tmpdir(), "claw-backlog-"));
afterAll(() => rmSync(directory, { recursive: true }));

function readContent(content) {
  writeFileSync(join(directory, "backlog"), content);
  return readBacklog(join(directory, "backlog"));
}

const issue = {
  number: 1,
  kind: "issue",
  title: 'Crash on "}" in 設定',
  body: "C:\\",
  createdAt: "2024-01-01T00:00:00.000Z",
  closedAt: null,
  state: "open",
  labels: ["bug"],
  duplicateOf: null,
};
const closedAt = "2024-01-03T00:00:00.000Z";
const pullRequest = { ...issue, number: 2, kind: "pr", body: "", state: "closed", closedAt, labels: [] };
const toJson = JSON.stringify;
const restItems = [issue, pullRequest].map((item) => ({
  number: item.number,
  title: item.title,
  body: item.body || null,
  created_at: "2024-01-01T01:00:00+01:00",
  closed_at: item.closedAt,
  state: item.state,
  labels: item.labels.map((name) => ({ name })),
  comments: 3,
  ...(item.kind === "pr" && { pull_request: {} }),
}));
const ghItems = [
  { ...pullRequest, kind: undefined, state: "MERGED" },
  { ...issue, kind: undefined, state: "OPEN", closedAt: "0001-01-01T00:00:00Z" },
];

const formats = {
  "JSON Lines": `${toJson(issue)}\n${toJson(pullRequest)}\n`,
  "JSON Lines from Windows": `\ufeff${toJson(pullRequest)}\r\n\r\n${toJson(issue)}`,
  "other timestamp formats": toJson([
    { ...issue, createdAt: "2024-01-01 02:00:00+0200" },
    { ...pullRequest, createdAt: "2024-01-01" },
  ]),
  "gh, newest first": toJson(ghItems, null, 2),
  "concatenated, overlapping REST pages": toJson([restItems[0]]) + toJson(restItems),
  "REST pages, slurped": toJson([[restItems[1]], [restItems[0]], []]),
  "REST search results": toJson({ total_count: 2, items: restItems }),
  gzip: gzipSync(toJson(ghItems)),
};

test.each(Object.entries(formats))("reads %s", async (_, content) => {
  expect(await readContent(content)).toEqual([issue, pullRequest]);
});

test("reads items that span several chunks", async () => {
  const items = Array.from({ length: 40 }, (_, index) => ({ ...issue, number: index + 1, body: '語"\\'.repeat(3000) }));
  expect(await readContent(toJson(items))).toEqual(items);
});

test("reads a pull request's files and issues, and only a maintainer's duplicate mark", async () => {
  const comments = [
    { body: "Duplicate of #7", authorAssociation: "MEMBER" },
    { body: "Duplicate of #8", authorAssociation: "NONE" },
  ];
  const saved = { ...ghItems[0], comments, files: [{ path: "a.ts" }], closingIssuesReferences: [{ number: 1 }] };
  expect(await readContent(toJson([saved]))).toMatchObject([{ duplicateOf: 7, files: ["a.ts"], closes: [1] }]);
});

const ISSUES_URL = "https://github.com/acme/widgets/issues";

test.each([
  [{ duplicateOf: { number: 7, url: `${ISSUES_URL}/7` } }, 7],
  [{ duplicateOf: { number: 7, url: "https://github.com/acme/gadgets/issues/7" } }, null],
  [{ comments: [{ body: `Dupe of ${ISSUES_URL}/7`, author_association: "OWNER" }] }, 7],
  [{ comments: [{ body: "Dupe of acme/gadgets#7", authorAssociation: "OWNER" }] }, null],
  [{ comments: [{ body: "Duplicate of #9", authorAssociation: "OWNER" }] }, null],
  [{ comments: { nodes: [{ body: "Dup of #7" }] }, stateReason: "DUPLICATE" }, 7],
  [{ comments: [{ body: "Dup of #7" }], state_reason: "completed" }, null],
])("reads the duplicate mark in %j as %j", async (fields, duplicateOf) => {
  const saved = { number: 9, title: "Crash", state: "CLOSED", url: `${ISSUES_URL}/9`, ...fields };
  expect(await readContent(toJson([saved]))).toMatchObject([{ duplicateOf }]);
});

test.each([
  [{ closed: true }, { kind: "issue", state: "closed" }],
  [{ isPullRequest: true }, { kind: "pr", state: "open" }],
  [{ closingIssuesReferences: [] }, { kind: "pr" }],
])("reads %j from gh as %j", async (fields, expected) => {
  expect(await readContent(toJson([{ number: 1, title: "Crash", ...fields }]))).toMatchObject([expected]);
});

test.each([
  [`${toJson(issue)}\n{"number": 2, title: "x"}`, /line 2, item 2: .*JSON/],
  [`${toJson(issue)}\n{"number": 2, "title": "x\n${toJson(pullRequest)}`, /line 2: a string is not closed/],
  [`${toJson(issue)}\n{"number": 2\n${toJson(pullRequest)}`, /line 2: the item that starts here is never closed/],
  [toJson([issue, { number: 2 }]), /item 2: "title"/],
  [toJson([{ ...issue, createdAt: "01/02/2024" }]), /item 1: "createdAt": expected a time/],
  [toJson([issue, { ...issue, createdAt: "2020-01-01" }]), /item 2: an earlier #1 has another date/],
  [`[${toJson(issue)},`, /cut short/],
  ["number,title\n1,Crash", /line 1: expected an item in JSON/],
  ["", /it is empty/],
  [Buffer.from(`\ufeff${toJson(issue)}`, "utf16le"), /its encoding is not UTF-8.*UTF-16/],
  [Buffer.from(toJson({ ...issue, title: "Café" }), "latin1"), /its encoding is not UTF-8.*Windows-1252/],
  [gzipSync(toJson(ghItems)).subarray(0, 40), /unexpected end of file/],
])("reports the error in a malformed file: %#", async (content, message) => {
  await expect(readContent(content)).rejects.toMatchObject({
    name: "OperatorError",
    message: expect.stringMatching(message),
  });
});

test("rejects a missing file", async () => {
  await expect(readBacklog(join(directory, "missing"))).rejects.toThrow(/Cannot read .*missing: ENOENT/);
});
