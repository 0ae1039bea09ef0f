const INVISIBLE_RUN = /(?:(?![\t\n\r])[\p{Default_Ignorable_Code_Point}\p{Cc}\p{Cs}])+/gu;
const JOINER = /^\uFE0F?(?:\u200C|\u200D)?$/;
const BIDI_OR_TAG_CHARACTER = /[\u202A-\u202E\u2066-\u2069\u{E0000}-\u{E007F}]/gu;

/** Removes control and zero-width characters, except the joiners that emoji and some scripts require. */
export function stripInvisible(text: string): string {
  return text.replace(INVISIBLE_RUN, (run, offset: number) =>
    JOINER.test(run) && text.charCodeAt(offset - 1) > 0x7f ? run : "",
  );
}

/** Replaces bidi controls and tag characters, which reorder or hide code, with visible `\u{…}` escapes. */
export function escapeDeceptiveCharacters(source: string): string {
  return source.replace(
    BIDI_OR_TAG_CHARACTER,
    (character) => `\\u{${character.codePointAt(0)?.toString(16).toUpperCase()}}`,
  );
}
