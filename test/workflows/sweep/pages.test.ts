import { expect, it } from "vitest";
import { formatProposalComment } from "../../../src/approvals/messages.ts";
import { renderApprovalCard } from "../../../src/channels/telegram/cards.ts";
import { MAX_BODY_LENGTH } from "../../../src/github/comments.ts";
import { buildClosePages } from "../../../src/workflows/sweep/pages.ts";

const createItem = (number: number) => ({
  number,
  labels: [],
  pin: { number, title: "A title of a typical length, about the export of documents" },
});

const decisions: any[] = Array.from({ length: 300 }, (_, index) => ({
  item: createItem(1000 + index),
  close: { reason: "duplicate", canonical: createItem(1) },
  judgment: {
    number: 1000 + index,
    reason: "Both report that the export drops the last row when the file has no final newline. A second sentence.",
    evidence: [1000 + index, 1].map((item) => ({ item, quote: "word ".repeat(50) })),
    carry: [],
  },
}));
const proposals: any[] = buildClosePages(decisions).map((page) => ({
  ...page,
  ...{ id: "p222222222", repoName: "acme/widgets", status: "pending", spent: "", lifetimeMs: 1000 },
}));

it("fits more than 100 closes and all their evidence into each comment, in order", () => {
  expect(proposals.flatMap(({ actions }) => actions.map(({ item }) => item.number))).toEqual(
    decisions.map(({ item }) => item.number),
  );
  expect(proposals).toHaveLength(3);
  for (const proposal of proposals) {
    const comment = formatProposalComment(proposal, undefined);
    expect(comment.length).toBeLessThan(MAX_BODY_LENGTH);
    expect(comment).toContain(proposal.evidence);
    expect(comment).not.toContain("A second sentence");
    expect(comment.match(/^\/claw approve/gm)).toHaveLength(1);
  }
});

it("sends a page to Telegram as one card, with every action in an attached file", () => {
  const [attachment, card, ...rest] = renderApprovalCard(proposals[0], [], "https://github.com/acme/widgets").parts;
  expect(attachment.file.text.match(/\*\*Close\*\*/g)).toHaveLength(proposals[0].actions.length);
  expect(JSON.stringify(card.buttons)).toContain("Approve");
  expect(rest).toEqual([]);
});
