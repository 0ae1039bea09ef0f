import { posix } from "node:path";
import { parse as parseToml } from "smol-toml";
import type { z } from "zod";

/** The files of one tree, relative to one of its directories. */
export class ProjectFiles {
  readonly paths: ReadonlySet<string>;
  readonly #readFile: (path: string) => Promise<string | undefined>;
  readonly #texts = new Map<string, Promise<string | undefined>>();

  constructor(paths: Iterable<string>, readFile: (path: string) => Promise<string | undefined>) {
    this.paths = new Set(paths);
    this.#readFile = readFile;
  }

  hasAny(...paths: string[]): boolean {
    return paths.some((path) => this.paths.has(path));
  }

  listMatching(pattern: RegExp): string[] {
    return [...this.paths].filter((path) => pattern.test(path));
  }

  /** Returns "" if `path` does not exist. */
  async readText(path: string): Promise<string> {
    if (!this.paths.has(path)) return "";
    return (await this.#texts.getOrInsertComputed(path, this.#readFile)) ?? "";
  }

  /** Parses an invalid file as an empty one, because the project's own tools report the error better. */
  async readToml<Output>(path: string, schema: z.ZodType<Output>): Promise<Output> {
    const text = await this.readText(path);
    try {
      return schema.parse(parseToml(text));
    } catch {
      return schema.parse({});
    }
  }

  getSubdirectory(directory: string): ProjectFiles {
    if (!directory) return this;
    const paths = [...this.paths].filter((path) => path.startsWith(`${directory}/`));
    return new ProjectFiles(
      paths.map((path) => path.slice(directory.length + 1)),
      (path) => this.readText(posix.join(directory, path)),
    );
  }
}
