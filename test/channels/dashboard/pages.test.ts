import { expect, test } from "vitest";
import { renderDiff } from "../../../src/channels/dashboard/views/diff.ts";
import { renderMarkdown } from "../../../src/channels/dashboard/views/markdown.ts";
import { REPO, startClaw } from "../../support/claw.ts";
import { createXssProject, extractSignedPath, signIn, XSS_FIX_COMMAND } from "./support.ts";

const parseChartTotals = (page: string) =>
  Object.fromEntries([...page.matchAll(/<dt>(\w+)<\/dt><dd>(.*?)<\/dd>/g)].map(([, name, total]) => [name, total]));

test("shows a triage and a fix from proposal to outcome, and escapes untrusted text on every page", async () => {
  const claw = await startClaw(createXssProject());
  const fetchPage = await signIn(claw);
  expect(await fetchPage.text("/")).toContain("No proposals are waiting");
  await claw.postComment(1, "/claw triage #2");
  await claw.postComment(3, XSS_FIX_COMMAND);
  const [triageProposal, fixProposal] = [claw.getProposal(1), claw.getProposal(3)];
  const [fixRun, triageRun] = await claw.services.runs.list();

  const overview = await fetchPage.text("/");
  expect(overview).toMatch(
    new RegExp(`Waiting for approval.*/proposals/${fixProposal.id}.*/proposals/${triageProposal.id}.*In progress`, "s"),
  );
  expect(overview).toMatch(/<th scope="row">gate<\/th>/);
  expect(parseChartTotals(overview).tokens).not.toBe("0");
  expect(await fetchPage.text(`/runs/${triageRun.id}`)).toMatch(/<article.*#1<.*canonical.*<article.*#2<.*duplicate/s);
  const fixPage = await fetchPage.text(`/runs/${fixRun.id}`);
  expect(fixPage).toMatch(/Fails before and passes after.*Tests without the fix.*not ok 1 - tests\/sum\.sh/s);
  expect(fixPage).toMatch(/class="added"><i><\/i><i>1<\/i><code><span class="hljs-keyword">const/);
  expect(fixPage).toContain("\\u{202E}");

  const lastEntry = [...fixPage.matchAll(/data-id="(.*?)"/g)].at(-1)[1];
  expect((await fetchPage(`/runs/${fixRun.id}?after=${lastEntry}`)).status).toBe(204);
  await claw.approveProposal(3);
  const newEntries = await fetchPage.text(`/runs/${fixRun.id}?after=${lastEntry}`);
  expect(newEntries).toContain("was approved by");
  expect(newEntries).not.toContain("Queued.");

  await claw.approveProposal(1);
  await claw.postComment(1, `/claw undo ${triageProposal.id}`);
  claw.repo.seedItems([11, 12].map((number) => ({ number, title: "Slow", author: "outsider" })));
  await claw.postComment(11, "/claw triage #12");
  await claw.postComment(11, "/claw reject <script>no</script>");
  claw.github.hooks.duplicateDeliveries("pull_request.closed");
  await claw.github.actAs("maintainer").mergePullRequest(REPO, claw.repo.listPullRequests()[0].number);
  const maintainerPullRequest = await claw.github
    .actAs("maintainer")
    .openPullRequest(REPO, { title: "Mine", files: { "mine.txt": "x" } });
  await claw.github.actAs("maintainer").mergePullRequest(REPO, maintainerPullRequest.number);
  await claw.waitUntilIdle();
  expect(parseChartTotals(await fetchPage.text("/"))).toMatchObject({
    approved: "3",
    rejected: "1",
    undone: "1",
    merged: "1",
  });
  expect(await fetchPage.text("/ledger")).toMatch(/rejected by maintainer.*is open again.*Opened pull request/s);

  // Crawls every reachable page.
  const paths = new Set(["/", extractSignedPath(fixProposal.body), extractSignedPath(triageProposal.body)]);
  for (const path of paths) {
    const response = await fetchPage(path);
    const page = (await response.text()).replace(/<(?:script type="module"|img) src="\/assets\/[\w.?]+"/g, "");
    expect([path, response.status]).toEqual([path, 200]);
    expect(page).not.toMatch(/<script|<img|<b |href="javascript|\u202e/);
    expect(page.match(/<form[^>]* method=.*?>/g) ?? []).toEqual(
      path.startsWith("/p/") ? [] : ['<form method="post" action="/sign-out">'],
    );
    for (const [, link] of page.matchAll(/<a [^>]*href="(\/[^"]*)"/g)) paths.add(link);
  }
  expect(paths.size).toBeGreaterThan(20);
  expect(claw.logs).toEqual([]);
});

test("paginates long lists, and handles invalid URLs", async () => {
  const claw = await startClaw(createXssProject());
  const fetchPage = await signIn(claw);
  await claw.postComment(1, "/claw triage #2");
  const [{ id }] = await claw.services.runs.list();
  for (let index = 1; index <= 250; index++)
    await claw.services.runs.appendToJournal(id, { type: "activity", text: `Step ${index}.` });
  const latestPage = await fetchPage.text(`/runs/${id}`);
  expect(latestPage.match(/Step \d+\./g)).toHaveLength(200);
  expect((await fetchPage.text(`/runs/${id}${/\?before=[\d-]+/.exec(latestPage)}`)).match(/Step \d+\./g)).toHaveLength(
    50,
  );

  const [entry] = await claw.services.ledger.listRecent(1);
  for (let index = 0; index < 50; index++)
    await claw.services.ledger.append(`more/${index}`, { ...entry, event: "expired" });
  expect(await fetchPage.text("/ledger")).toContain('href="?page=2"');
  expect((await fetchPage.text("/ledger?page=2")).match(/class="badge/g)).toHaveLength(1);

  const [proposal] = await claw.services.proposals.listOpen();
  for (let index = 0; index < 55; index++) await claw.services.proposals.create({ ...proposal, id: `p${index}` });
  const countProposalRows = async (path: string) =>
    (await fetchPage.text(path)).match(/class="title" href="\/proposals/g).length;
  expect([
    await countProposalRows("/"),
    await countProposalRows("/proposals"),
    await countProposalRows("/proposals?page=2"),
  ]).toEqual([8, 50, 6]);

  const expectedStatuses = {
    "/ledger?page=-1": 200,
    "/runs?page=99": 200,
    [`/runs/${id}?after=x`]: 200,
    "/runs/rnone": 404,
  };
  const malformedPaths = {
    [`/runs/${id}:journal`]: 404,
    [`/runs/${id}:values/1-0`]: 404,
    "/proposals/%00": 404,
    "/nothing": 404,
  };
  for (const [path, status] of Object.entries({ ...expectedStatuses, ...malformedPaths })) {
    expect([path, (await fetchPage(path)).status]).toEqual([path, status]);
  }
});

test("renderMarkdown keeps details elements and links, and removes active content", () => {
  const text =
    '<details open><summary>Why</summary>\n\n**See** #12, not `#13`.\n\n</details>\n\n![x](https://example.com/x) [y](javascript:z) <a id="timeline" onclick="z" class="banner">w</a><style>*{}</style><form>';
  const page = String(renderMarkdown(text, "https://github.com/o/r"));
  expect(page).toContain(
    '<details open><summary>Why</summary>\n<p><strong>See</strong> <a href="https://github.com/o/r/issues/12">#12</a>, not <code>#13</code>.',
  );
  expect(page).not.toMatch(/<img|<style|<form|javascript|onclick|timeline|banner/);
});

test("renderDiff shows renames, modes, binary files, and every line of a file with wrong hunk counts", () => {
  const page = String(
    renderDiff(
      [
        "diff --git a/old.sh b/new.sh\nold mode 100644\nnew mode 100755\nsimilarity index 100%\nrename from old.sh\nrename to new.sh\n",
        "diff --git a/logo.png b/logo.png\nindex 1..2 100644\nBinary files a/logo.png and b/logo.png differ\n",
        "diff --git a/gone.sql b/gone.sql\ndeleted file mode 100644\n--- a/gone.sql\n+++ /dev/null\n@@ -1,2 +0,0 @@\n--- a remark\n-last\r\n\\ No newline at end of file\n",
        "diff --git a/key b/key\n--- a/key\n+++ b/key\n@@ -1 +1,9 @@\n kept\n+[redacted]\n+<hidden>\n",
      ].join(""),
    ),
  );
  expect(page).toMatch(/<code>new\.sh.*new mode 100755.*rename from old\.sh.*<code>logo\.png.*Binary files/s);
  expect(page).toMatch(/<code>gone\.sql.*−2.*-- a remark.*last.*No newline.*\+\[redacted\]\n\+&lt;hidden&gt;/s);
});
