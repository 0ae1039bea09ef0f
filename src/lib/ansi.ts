import { stripVTControlCharacters } from "node:util";

// biome-ignore lint/suspicious/noControlCharactersInRegex: an escape sequence consists of control characters
const OSC_SEQUENCE = /\x1b\][^\x07\x1b\x9c\n]*(?:\x07|\x1b\\|\x9c)?/g;

/** Removes terminal escape sequences. Node's function alone takes quadratic time on unterminated OSC sequences. */
export const stripAnsi = (text: string): string => stripVTControlCharacters(text.replace(OSC_SEQUENCE, ""));
