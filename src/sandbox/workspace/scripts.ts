import { MAX_CHANGE_BYTES, MAX_CHANGE_FILES } from "../../git/change-set.ts";
import { THIN_PACK_ARGS } from "../../git/packs.ts";
import { HOME } from "../sandbox.ts";

/** The location of the repository's files in every sandbox. */
export const WORK_TREE = `${HOME}/repo`;

/**
 * Claw tracks the files with its own git directory outside the work tree, so changes to the work tree's `.git` have no
 * effect. HEAD is the base commit, and the index is the tree that was last checked out.
 */
const SHADOW_GIT_DIR = `${HOME}/.claw/git`;

const PRELUDE = String.raw`
set -euo pipefail
export LC_ALL=C GIT_DIR=${SHADOW_GIT_DIR} GIT_WORK_TREE=${WORK_TREE} GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
cd "$GIT_WORK_TREE" 2>/dev/null || { mkdir -p "$GIT_WORK_TREE"; cd "$GIT_WORK_TREE"; }

# Converts NUL-terminated paths to ignore rules that match exactly those paths.
to_ignore_rules() { sed -z 's/[][*?\\ ]/\\&/g; s/[\n\r]/?/g; s|^|/|' | tr '\0' '\n'; }

# Prints a base64 thin pack of the objects in the tree $1 that are in neither the base commit nor the commit $2.
print_pack() { git ${THIN_PACK_ARGS.join(" ")} <<<"$1"$'\n^HEAD\n^'"${"$"}{2:-HEAD}" | base64 -w0; }
`;

/** Prints the commit that the sandbox has checked out, then the commits whose parents it lacks. */
export const READ_HEAD_SCRIPT = `cat ${SHADOW_GIT_DIR}/{HEAD,shallow}`;

/** Succeeds if the sandbox has the object $1. */
export const HAS_OBJECT_SCRIPT = `${PRELUDE}git cat-file -e "$1"`;

/** Deletes the git state that can be rebuilt, and keeps the lists of files that setup created. */
export const CLEAR_SHADOW_GIT_SCRIPT = `cd ${SHADOW_GIT_DIR} && rm -rf objects refs index index.lock config HEAD seen`;

/**
 * Arguments: the commit, the shallow commits, ignore rules for caches, the tags as packed refs, and `COMMIT PATH` for
 * each submodule. Stdin: a pack.
 */
export const INSTALL_SCRIPT = `${PRELUDE}
mkdir -p "$GIT_DIR/info"
git init -q --template=
git config core.excludesFile "$GIT_DIR/caches"
git config core.protectHFS true
git config core.looseCompression 1
git config core.safecrlf false
# Line endings and encodings follow .gitattributes. No filter is installed, so Git LFS files stay pointers.
echo '* -filter -ident' >"$GIT_DIR/info/attributes"
touch "$GIT_DIR"/{kept,info/exclude}
printf %s "$2" >"$GIT_DIR/shallow"
printf %s "$3" >"$GIT_DIR/caches"
printf %s "$4" >"$GIT_DIR/tags"
for submodule in "\${@:5}"; do printf '%s\\0' "$submodule"; done >"$GIT_DIR/submodules"
git index-pack --stdin >/dev/null
echo "$1" >"$GIT_DIR/HEAD"
`;

/** Reads the tree $1 into the index without changing any file. Stdin, if $2 is set: the thin pack of that tree. */
export const READ_TREE_SCRIPT = `${PRELUDE}
rm -f "$GIT_DIR"/{index.lock,seen}
[ -z "$2" ] || git index-pack --stdin --fix-thin >/dev/null
git read-tree --reset "$1"
`;

/** Resets the files to the tree $1 plus setup output, and recreates the agent's `.git`. Input as `READ_TREE_SCRIPT`. */
export const RESET_SCRIPT = String.raw`${READ_TREE_SCRIPT}
# Files restored from a snapshot have new inodes. Without a refresh, git would rewrite them and invalidate build
# caches.
git update-index -q --ignore-submodules --refresh >/dev/null || true
git read-tree --reset -u "$1"
# A directory with a CACHEDIR.TAG, such as Cargo's target, tracks its own inputs and is expensive to rebuild.
git ls-files -zo --directory --exclude-from="$GIT_DIR/kept" |
  while IFS= read -rd '' path; do [[ $path = */ && -f $path/CACHEDIR.TAG ]] || printf '%s\0' "$path"; done |
  xargs -0r rm -rf --
git ls-files -zs | sed -zn 's|^160000[^\t]*\t|./|p' | xargs -0r -I{} find {} -mindepth 1 -delete
while IFS= read -rd '' submodule; do (
  cd "./${"$"}{submodule:41}" 2>/dev/null || exit 0
  unset GIT_DIR GIT_WORK_TREE
  git init -q --template=
  echo ${SHADOW_GIT_DIR}/objects >.git/objects/info/alternates
  echo "${"$"}{submodule:0:40}" | tee .git/shallow >.git/HEAD
  git read-tree --reset -u HEAD
); done <"$GIT_DIR/submodules"

rm -rf .git
export GIT_DIR=$PWD/.git
git init -q --template= --initial-branch=work
cp -pr ${SHADOW_GIT_DIR}/{index,info,shallow} .git
[ -s .git/shallow ] || rm .git/shallow
cp ${SHADOW_GIT_DIR}/HEAD .git/refs/heads/work
cp ${SHADOW_GIT_DIR}/tags .git/packed-refs
echo ${SHADOW_GIT_DIR}/objects >.git/objects/info/alternates
printf '[core]\nexcludesFile = ${SHADOW_GIT_DIR}/caches\n[user]\nname = Claw\nemail = claw@localhost\n' >>.git/config
git read-tree --reset HEAD
`;

/** Commits the tree $1, which the files must match, in the work tree's `.git`. */
export const COMMIT_SCRIPT = `${PRELUDE}
cp -p "$GIT_DIR/index" .git/index
export GIT_DIR=$PWD/.git
git read-tree --reset "$1"
git update-ref HEAD "$(git commit-tree -p HEAD -m 'fix: apply the proposed change' "$1")"
`;

/** Reverts tracked files to the tree $1, and marks all new files as ignored and preserved across resets. */
export const EXCLUDE_SETUP_OUTPUT_SCRIPT = `${PRELUDE}
rm -f "$GIT_DIR"/{index.lock,seen}
git read-tree --reset -u "$1"
git ls-files -zo --exclude-standard | to_ignore_rules >"$GIT_DIR/new-rules"
# A directory rule would also hide files that the agent adds there later, so it is used only above 200 files.
if (( $(wc -l <"$GIT_DIR/new-rules") > 200 )); then
  git ls-files -zo --exclude-standard --directory --no-empty-directory | to_ignore_rules >"$GIT_DIR/new-rules"
fi
cat "$GIT_DIR/new-rules" >>"$GIT_DIR/info/exclude"
cp "$GIT_DIR/info/exclude" .git/info/ 2>/dev/null || true
git ls-files -zo --directory | to_ignore_rules >"$GIT_DIR/kept"
`;

/**
 * Prints `too-many-files`, `too-many-bytes`, or the hash of the current tree. A new tree is followed by a colon and its
 * pack if the pack is shorter than $1 bytes. This runs after every tool call, so if nothing has changed it spawns only
 * `git status` and `stat`.
 */
export const CAPTURE_SCRIPT = `${PRELUDE}
for _ in {1..10}; do
  # The final "ok" entry reports success, because bash's wait sometimes loses the status of a process substitution.
  mapfile -d '' -n ${MAX_CHANGE_FILES + 2} entries < <(git status -z -uall --no-renames --ignore-submodules && printf 'ok\\0')
  (( \${#entries[@]} - 1 <= ${MAX_CHANGE_FILES} )) || { echo too-many-files; exit; }
  [ "\${entries[-1]}" = ok ]
  unset 'entries[-1]'
  deleted=() edited=() modified=() present=() nested=()
  for entry in "\${entries[@]}"; do
    case $entry in
      */) nested+=("\${entry:3}") ;;
      D* | ?D*) deleted+=("\${entry:3}") ;;
      ?' '*) present+=("./\${entry:3}") ;; # Already up to date in the index.
      *) present+=("./\${entry:3}") edited+=("\${entry:3}") ;;
    esac
    [[ $entry != ' M'* || -L \${entry:3} || ! -f \${entry:3} ]] || modified+=("\${entry:3}")
  done
  (( \${#nested[@]} )) || break
  # Git descends into a nested repository only if the index has an entry in it, so a placeholder entry is added.
  printf '100644 e69de29bb2d1d6434b8b29ae775ad8c2e48c5391\\t%s.claw-nested\\0' "\${nested[@]}" |
    git update-index -z --index-info
done

# The tree is unchanged if the same files have the same sizes, inodes and ctimes as at the last capture.
stats=
(( ! \${#present[@]} )) || stats=$(stat -c '%s %i %.9Z' "\${present[@]}" 2>/dev/null || true)
state="\${entries[*]@Q} \${stats//$'\\n'/ }"
if { read -r tree && IFS= read -r last_state; } 2>/dev/null <"$GIT_DIR/seen" && [ "$last_state" = "$state" ]; then
  echo "$tree"
  exit
fi

bytes=0
while read -r size _; do bytes=$((bytes + size)); done <<<"$stats"
(( bytes <= ${MAX_CHANGE_BYTES} )) || { echo too-many-bytes; exit; }

# Commands may run concurrently, so each capture uses its own index file.
export GIT_INDEX_FILE=$GIT_DIR/index-$RANDOM-$RANDOM-$RANDOM
cp -p "$GIT_DIR/index" "$GIT_INDEX_FILE"
# Git reports a file as modified if its committed line endings contradict .gitattributes. Unless edited, it keeps its blob.
unedited=()
if (( \${#modified[@]} )); then
  hashes=($(git hash-object --no-filters -- "\${modified[@]}") $(git rev-parse "\${modified[@]/#/:0:}"))
  for i in "\${!modified[@]}"; do
    [ -x "\${modified[i]}" ] && mode=100755 || mode=100644
    [ "\${hashes[i]}" != "\${hashes[i + \${#modified[@]}]}" ] || unedited+=("$mode \${hashes[i]}"$'\\t'"\${modified[i]}")
  done
fi
(( ! \${#deleted[@]} )) || printf '%s\\0' "\${deleted[@]}" | git update-index --force-remove -z --stdin
(( ! \${#edited[@]} )) || printf '%s\\0' "\${edited[@]}" | git update-index --add --replace -z --stdin
(( ! \${#unedited[@]} )) || printf '%s\\0' "\${unedited[@]}" | git update-index -z --index-info
tree=$(git write-tree)
printf '%s\\n' "$tree" "$state" >"$GIT_INDEX_FILE"
mv "$GIT_INDEX_FILE" "$GIT_DIR/seen" &
if pack=$(print_pack "$tree" | head -c "$1") && (( \${#pack} < $1 )); then echo "$tree:$pack"; else echo "$tree"; fi
wait
`;

/** Prints the pack of the tree $1. */
export const PACK_SCRIPT = `${PRELUDE}print_pack "$1"`;

/** Prints the pack of the tree $1 against the tree $2. Git takes delta bases only from commits. */
export const DELTA_PACK_SCRIPT = `${PRELUDE}
commit=$(git -c user.name=Claw -c user.email=claw@localhost commit-tree -m base "$2")
print_pack "$1" "$commit"`;

/** Stdin: a thin pack. */
export const ADD_PACK_SCRIPT = `${PRELUDE}git index-pack --stdin --fix-thin >/dev/null`;

/** Returns a script that runs its arguments, then appends `marker` and the output of `CAPTURE_SCRIPT` to stderr. */
export function buildRunAndCaptureScript(marker: string, inlineBytes: number): string {
  return `"$@"
status=$?
printf '${marker}%s;' "$(exec 2>/dev/null </dev/null; set -- ${inlineBytes}; ${CAPTURE_SCRIPT})" >&2
exit $status`;
}
