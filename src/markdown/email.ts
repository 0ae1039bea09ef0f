/** The start of a signature, or of an earlier message that the mail client does not quote with ">". */
export const EMAIL_TRAILER =
  /^(?:-- |-{2,8} ?(?:Original|Forwarded) message ?-{2,8} *|(?:_{10,100}\n+)?\*{0,2}From:.*\n\*{0,2}(?:Sent:.*|Date:.*\n\*{0,2}To:.*)|(?:—\n)?Reply to this email directly.*|On .{0,200}@.{0,100}\s?wrote:(?!\s*>))$/gim;

/** The header of a quoted GitHub notification, in any language. GitHub may have masked the sender's address. */
export const NOTIFICATION_HEADER =
  /^(?:(?:_{10,100}|-{2,30}[^\n-]{1,40}-{2,30}) *\n+)?\*{0,2}\p{L}{1,12} ?[:：].{0,100}(?:notifications@|\*{3}@\*{3}).{0,100}\n\*{0,2}\p{L}[\p{L} ]{0,20}[:：]/gmu;

/** The footer of every GitHub notification. */
export const NOTIFICATION_FOOTER = /^(?:—\n)?Reply to this email directly/i;

const QUOTED_OR_BLANK = /^(?:>|\s*$)/;
const FIRST_QUOTED_LINE = /^\s*> ?(.*)[\s\S]*/;
/** "On Monday, Ada <ada@example.com> wrote:", in any language, possibly wrapped. */
const ATTRIBUTION = /\n(?:On .{0,200}\swrote|(?:On .{0,200}\n)?.{0,200}(?:@.{0,100}|wrote|a écrit|escribió)) ?[:：]$/;
const SIGNATURE = /\n(?:Sent (?:from|via|with) .{1,60}|Get Outlook for .{1,60}|--(?:\n[^\n`]{1,80}){1,5})$/;

/** Removes the quoted message and the signature from the end of an e-mail reply. */
export function stripQuotedReply(text: string): string {
  const lines = text.split("\n");
  const replyText = lines.slice(0, lines.findLastIndex((line) => !QUOTED_OR_BLANK.test(line)) + 1).join("\n");
  const quotedText = text.slice(replyText.length);
  // Apple Mail puts the attribution inside the quote.
  if (ATTRIBUTION.test(quotedText.replace(FIRST_QUOTED_LINE, "\n$1"))) return stripSignature(replyText);
  const attribution = quotedText.includes(">") ? ATTRIBUTION.exec(replyText.trimEnd()) : null;
  // A quote without an attribution line was written by the sender and is part of the command.
  return stripSignature(attribution ? replyText.slice(0, attribution.index) : text);
}

function stripSignature(reply: string): string {
  return reply.trimEnd().replace(SIGNATURE, "").trimEnd();
}
