// biome-ignore lint/correctness/noUnresolvedImports: Biome does not know this built-in module.
import { DatabaseSync } from "node:sqlite";
import type { BacklogItem } from "../../src/backlog/item.ts";
import { listQueryWords, TITLE_WEIGHT } from "../../src/backlog/search/bm25.ts";

/**
 * Replays `items` through SQLite's FTS5, with Porter stemming, a title weight and one table per item kind. Each item
 * in `queries` is searched for by its title and the first `bodyLength` characters of its body, without stop words.
 */
export function runFts5Backtest(items: BacklogItem[], queries: Set<number>, bodyLength: number) {
  using database = new DatabaseSync(":memory:");
  const createTable = (name: string) => {
    database.exec(`create virtual table ${name} using fts5(title, body, tokenize = 'porter unicode61')`);
    return {
      insert: database.prepare(`insert into ${name}(rowid, title, body) values (?, ?, ?)`),
      search: database.prepare(
        `select rowid from ${name} where ${name} match ? order by bm25(${name}, ${TITLE_WEIGHT}, 1) limit 10`,
      ),
    };
  };
  const tables = { issue: createTable("issue"), pr: createTable("pr") };
  const results = [];
  database.exec("begin");
  for (const item of items) {
    const { insert, search } = tables[item.kind];
    if (queries.has(item.number)) {
      // Flushes pending inserts, so that the query's time does not include them.
      database.exec("commit; begin");
      const startTime = performance.now();
      const terms = listQueryWords(item, bodyLength).map((word) => `"${word}"`);
      const candidates = search.all(terms.join(" OR ") || '""').map(({ rowid }) => rowid);
      results.push({ number: item.number, candidates, ms: performance.now() - startTime });
    }
    insert.run(item.number, item.title, item.body);
  }
  return results;
}
