import { OperatorError } from "../lib/user-error.ts";

const MAX_OBJECT_LENGTH = 16_000_000;
const MAX_DEPTH = 100;
const UNESCAPED_STRING_PATTERN = /[^"\\\n]*/y;

/**
 * Splits streamed JSON text into its outermost objects, with line numbers, so a backlog need not fit in one string.
 * Enclosing arrays are skipped: one array, concatenated arrays, an array of pages and JSON Lines are all accepted.
 */
export class JsonObjectSplitter {
  #line = 1;
  #startLine = 1;
  #arrayDepth = 0;
  /** The nesting depth within the current object, or 0 between objects. */
  #depth = 0;
  #lengthSinceObject = 0;
  #isInString = false;
  #isEscaped = false;
  #partialObject = "";

  *write(text: string): Generator<{ json: string; line: number }> {
    let start = 0;
    for (let index = 0; index < text.length; index++) {
      const character = text.charAt(index);
      if (this.#isInString) index = this.#readString(text, index);
      else if (character === "\n") this.#line++;
      else if (this.#depth === 0 && character === "{") {
        this.#depth = 1;
        start = index;
        this.#startLine = this.#line;
      } else if (this.#depth === 0) this.#readBetweenObjects(character);
      else if (character === '"') this.#isInString = true;
      else if (character === "{" || character === "[") this.#increaseDepth();
      else if ((character === "}" || character === "]") && --this.#depth === 0) {
        yield { json: this.#partialObject + text.slice(start, index + 1), line: this.#startLine };
        this.#partialObject = "";
        this.#lengthSinceObject = 0;
      }
    }
    if (this.#depth > 0) this.#partialObject += text.slice(start);
    if (this.#partialObject.length > MAX_OBJECT_LENGTH) {
      throw new OperatorError(`line ${this.#startLine}: the item is not closed within 16 million characters`);
    }
    this.#lengthSinceObject += text.length;
    if (this.#depth === 0 && this.#lengthSinceObject > MAX_OBJECT_LENGTH) {
      throw new OperatorError(`line ${this.#line}: no item begins within 16 million characters`);
    }
  }

  end(): void {
    if (this.#depth > 0) throw new OperatorError(`line ${this.#startLine}: the item that starts here is never closed`);
    if (this.#arrayDepth > 0)
      throw new OperatorError(`line ${this.#line}: the list is never closed. Was the file cut short?`);
  }

  #increaseDepth(): void {
    if (++this.#depth > MAX_DEPTH) {
      throw new OperatorError(
        `line ${this.#startLine}: the item is never closed, or is more than ${MAX_DEPTH} levels deep`,
      );
    }
  }

  /** Advances to the next quote, backslash or newline in a string, and returns its index. */
  #readString(text: string, startIndex: number): number {
    UNESCAPED_STRING_PATTERN.lastIndex = startIndex;
    const index =
      !this.#isEscaped && UNESCAPED_STRING_PATTERN.test(text) ? UNESCAPED_STRING_PATTERN.lastIndex : startIndex;
    const character = text.charAt(index);
    if (character === "\n") throw new OperatorError(`line ${this.#line}: a string is not closed`);
    if (character === '"' && !this.#isEscaped) this.#isInString = false;
    this.#isEscaped = character === "\\" && !this.#isEscaped;
    return index;
  }

  #readBetweenObjects(character: string): void {
    if (character === "[") this.#arrayDepth++;
    else if (character === "]" && this.#arrayDepth > 0) this.#arrayDepth--;
    // `\s` also matches the byte order marks in concatenated files.
    else if (!/[\s,]/.test(character)) {
      throw new OperatorError(
        `line ${this.#line}: expected an item in JSON, found ${JSON.stringify(character)}. ` +
          "A backlog is what `gh issue list --json` or the REST API saves, or JSON Lines, in UTF-8.",
      );
    }
  }
}
