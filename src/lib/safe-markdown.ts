import { z } from "zod";

declare const brand: unique symbol;

/**
 * Markdown that may be posted: Claw's own literals, combined with untrusted text that `src/markdown` has escaped.
 * Comments, notices, proposals and user errors require this type, so posting an unescaped string does not compile.
 */
export type SafeMarkdown = string & { readonly [brand]: true };

/** Accepts numbers, `SafeMarkdown` and string literal types such as an enum's values. Rejects `string`. */
export type Interpolable<T> = T extends SafeMarkdown | number
  ? T
  : T extends string
    ? Record<never, never> extends Record<T, true>
      ? never
      : T
    : never;

/** Brands `text` without escaping it. Only the escaping and formatting functions in `lib/` and `markdown/` call this. */
export const assumeSafe = (text: string): SafeMarkdown => text as SafeMarkdown;

/** For stored fields whose value was `SafeMarkdown` when it was written. Never use it for external input. */
export const safeMarkdownSchema = z.custom<SafeMarkdown>((value) => typeof value === "string", "Expected a string");

/** A template tag for Claw's own Markdown. An interpolated string must be escaped first. */
export function markdown<const Values extends readonly unknown[]>(
  literals: TemplateStringsArray,
  ...values: Values & { [Index in keyof Values]: Interpolable<Values[Index]> }
): SafeMarkdown {
  return assumeSafe(String.raw({ raw: literals }, ...values));
}

/** Joins the non-empty parts. The default separator makes each part a paragraph. */
export function joinMarkdown(
  parts: readonly (SafeMarkdown | false | null | undefined | "")[],
  separator: "\n\n" | "\n" | " " | ", " | "; " | " · " | "" = "\n\n",
): SafeMarkdown {
  return assumeSafe(parts.filter(Boolean).join(separator));
}

/** Indents every line after the first, so that `text` stays inside a `- ` list item. */
export const indentMarkdown = (text: SafeMarkdown): SafeMarkdown => assumeSafe(text.replaceAll("\n", "\n  "));

/** Replaces each `{name}` in `template` with `values[name]`. Other text in braces is kept. */
export const fillPlaceholders = (template: SafeMarkdown, values: Record<string, SafeMarkdown>): SafeMarkdown =>
  assumeSafe(
    template.replace(/\{(\w+)\}/g, (match, name: string) => (Object.hasOwn(values, name) && values[name]) || match),
  );
