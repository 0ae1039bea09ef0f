export const fenceShellScript = (script: string) => `\`\`\`sh\n${script}\n\`\`\``;

/** A project with shell-script tests and a TAP runner, so that its verification takes milliseconds. */
export const PROJECT = {
  "README.md": "# Widgets\n",
  "add.sh": "echo $(($1 - $2))\n",
  "tests/zero.sh": '[ "$(sh add.sh 1 0)" = 1 ]\n',
  "check.sh": [
    "n=0; status=0",
    'for t in tests/*.sh; do n=$((n+1)); if sh "$t"; then echo "ok $n - $t"; else echo "not ok $n - $t"; status=1; fi; done',
    'echo "1..$n"; exit $status\n',
  ].join("\n"),
  ".github/claw.yml": "test: sh check.sh\n",
};

export const ADD_TEST = `echo '[ "$(sh add.sh 1 2)" = 3 ]' > tests/sum.sh`;
export const FIX_SOURCE = "sed -i 's/ - / + /' add.sh";
export const FIX = `${ADD_TEST}\n${FIX_SOURCE}`;

export const ISSUE = { number: 1, title: "add subtracts", body: "1 + 2 gives -1.", author: "outsider" };

export const createProject = (files = {}, settings = "") => ({
  files: { ...PROJECT, ".github/claw.yml": PROJECT[".github/claw.yml"] + settings, ...files },
  issues: [ISSUE],
});

/** The same project without a test command, which skips the verification sandbox. */
export const createUntestedProject = (files = {}, settings = "") =>
  createProject({ ...files, ".github/claw.yml": settings });

export const parseApprovedTree = (proposal: { body: string }) => /tree `(\w{40})`/.exec(proposal.body)[1];

export const generateFiles = (fileCount: number) =>
  Object.fromEntries(
    Array.from({ length: fileCount }, (_, index) => [
      `src/${Math.floor(index / 25)}/${index}.js`,
      `export const value = ${index};\n`,
    ]),
  );
