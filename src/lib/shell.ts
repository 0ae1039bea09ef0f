import { type Command, parse, type Redirection, type Statement, type Word as Token } from "unbash";

/** A word that needs no expansion other than globbing. */
export interface ShellWord {
  value: string;
  isGlob: boolean;
}

const MAX_SCRIPT_LENGTH = 4_000;
/** Control characters and line continuations, which bash and the parser could interpret differently. */
const AMBIGUOUS_SYNTAX = /(?![\t\n])\p{Cc}|\\\n/u;
const EXPANSION_CHARACTER = /[$`]/;
const ALLOWED_REDIRECTION = /^(?:2>&1|[12&]?> ?\/dev\/null)$/;

/**
 * Returns the words of each command if `script` only joins simple commands with `;`, `&&`, `||`, `|` or newlines.
 * Returns `undefined` for any other syntax, such as an expansion, assignment, loop or redirection to a file.
 */
export function parseSimpleCommands(script: string): ShellWord[][] | undefined {
  if (script.length > MAX_SCRIPT_LENGTH || AMBIGUOUS_SYNTAX.test(script)) return undefined;
  const { commands, errors } = parse(script);
  if (errors?.length || commands.some(({ background }) => background)) return undefined;
  const parts = commands.flatMap(({ command }) => flattenCommands(command));
  const simpleCommands = parts.map((part) => (part.type === "Command" ? parseCommandWords(part, script) : undefined));
  return simpleCommands.every((words) => words !== undefined) ? simpleCommands : undefined;
}

function flattenCommands(node: Statement["command"]): Statement["command"][] {
  const isListOrPipeline = node.type === "AndOr" || (node.type === "Pipeline" && node.prefixes.length === 0);
  return isListOrPipeline ? node.commands.flatMap(flattenCommands) : [node];
}

function parseCommandWords({ name, prefix, args, redirects }: Command, script: string): ShellWord[] | undefined {
  const isAllowedRedirection = ({ pos, end }: Redirection) => ALLOWED_REDIRECTION.test(script.slice(pos, end));
  if (!name || prefix.length > 0 || !redirects.every(isAllowedRedirection)) return undefined;
  const words = [name, ...args].map((token) => (token.type === "Word" ? parseLiteralWord(token) : undefined));
  return words.every((word) => word !== undefined) ? words : undefined;
}

function parseLiteralWord(token: Token): ShellWord | undefined {
  const parts = token.parts ?? [{ type: "Literal", text: token.text }];
  const isLiteral = parts.every(
    ({ type, text }) =>
      type === "SingleQuoted" ||
      (["Literal", "DoubleQuoted", "Glob"].includes(type) && !EXPANSION_CHARACTER.test(text)),
  );
  return isLiteral ? { value: token.value, isGlob: parts.some(({ type }) => type === "Glob") } : undefined;
}

/** Returns `word` as one shell word, in quotes only if it needs them. */
export const quoteShellWord = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
