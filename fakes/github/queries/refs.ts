export const resolveCommit = (repo, name: string) =>
  repo.git.resolveCommit(name === "HEAD" ? repo.defaultBranch : name);

export const listRefNames = (repo, prefix: string) =>
  [...repo.git.refs.keys()]
    .filter((ref) => ref.startsWith(prefix))
    .map((ref) => ref.slice(prefix.length))
    .sort();
