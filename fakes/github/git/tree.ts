// Reads and writes git's tree format in process, because spawning git dominates the cost of setting up a repository.

export interface GitObject {
  sha: string;
  type: string;
  data: Buffer;
}

/** Sets the file at `path`, or removes it if there is no `sha`. */
export interface TreeEdit {
  path: string;
  mode?: string;
  sha?: string | null;
}

interface ObjectDatabase {
  readObject(sha: string): GitObject | undefined;
  writeObject(type: string, content: Buffer): string;
}

/** Entries by name. Names are Latin-1 strings of the raw bytes, so that they sort as git sorts them. */
type Tree = Map<string, { mode: string; sha?: string; subtree?: Tree }>;

const TREE_MODE = "40000";
const SHA_BYTES = 20;

const splitPath = (path: string) => Buffer.from(path).toString("latin1").split("/").filter(Boolean);

/** Returns the object at `path` under the tree `treeSha`. */
export function findTreeObject(database: ObjectDatabase, treeSha: string, path: string): GitObject | undefined {
  let object = database.readObject(treeSha);
  for (const name of splitPath(path)) {
    const entry = object?.type === "tree" ? readTree(database, object.sha).get(name) : undefined;
    object = entry && database.readObject(entry.sha);
  }
  return object;
}

/** Applies `edits` in order to the tree `baseSha`, or to an empty tree, and returns the SHA of the result. */
export function applyTreeEdits(database: ObjectDatabase, baseSha: string | undefined, edits: TreeEdit[]): string {
  const root = readTree(database, baseSha);
  for (const edit of edits) applyEdit(database, root, splitPath(edit.path), edit);
  return database.writeObject("tree", encodeTree(database, root));
}

function applyEdit(database: ObjectDatabase, tree: Tree, [name, ...subpath]: string[], edit: TreeEdit) {
  const entry = tree.get(name);
  const isDirectory = entry?.mode === TREE_MODE;
  if (subpath.length === 0) {
    if (edit.sha) tree.set(name, { mode: edit.mode, sha: edit.sha });
    else if (!isDirectory) tree.delete(name);
  } else if (isDirectory || edit.sha) {
    const subtree = entry?.subtree ?? readTree(database, isDirectory ? entry.sha : undefined);
    tree.set(name, { mode: TREE_MODE, subtree });
    applyEdit(database, subtree, subpath, edit);
  }
}

/** Each entry is `MODE NAME\0` followed by a binary SHA. */
function readTree(database: ObjectDatabase, sha: string | undefined): Tree {
  const tree: Tree = new Map();
  let data = sha ? database.readObject(sha).data : Buffer.alloc(0);
  while (data.length > 0) {
    const nameStart = data.indexOf(" ") + 1;
    const shaStart = data.indexOf(0) + 1;
    tree.set(data.toString("latin1", nameStart, shaStart - 1), {
      mode: data.toString("latin1", 0, nameStart - 1),
      sha: data.toString("hex", shaStart, shaStart + SHA_BYTES),
    });
    data = data.subarray(shaStart + SHA_BYTES);
  }
  return tree;
}

/** Writes the modified subtrees of `tree`, and omits those that are empty. */
function encodeTree(database: ObjectDatabase, tree: Tree): Buffer {
  const getSortKey = (name: string) => (tree.get(name).mode === TREE_MODE ? `${name}/` : name);
  const names = [...tree.keys()].sort((left, right) => (getSortKey(left) < getSortKey(right) ? -1 : 1));
  return Buffer.concat(
    names.flatMap((name) => {
      const { mode, sha, subtree } = tree.get(name);
      const content = subtree && encodeTree(database, subtree);
      if (content?.length === 0) return [];
      const entrySha = content ? database.writeObject("tree", content) : sha;
      return [Buffer.from(`${mode} ${name}\0`, "latin1"), Buffer.from(entrySha, "hex")];
    }),
  );
}
