import * as fc from "fast-check";

const SYNTAX = [..."[]{},:-?#&*!|>'\"\\ \t\n".split(""), ": ", "\n- ", "\n  ", "---", "&a ", "*a", "<<", "#12", "12"];
const WORDS = ["null", "true", ".nan", "text", "__proto__", "constructor", "\0", "\u2028"];

/** Generates mostly malformed YAML that contains `keys`. */
export function createYamlArbitrary(keys) {
  const tokenArbitrary = fc.constantFrom(...SYNTAX, ...WORDS, ...keys.map((key) => `\n${key}: `));
  return fc.array(tokenArbitrary, { maxLength: 12 }).map((tokens) => tokens.join(""));
}
