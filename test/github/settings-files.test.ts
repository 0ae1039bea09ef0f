import { expect, it } from "vitest";
import { readSettings } from "../../src/github/contents.ts";
import { REPO, startClaw } from "../support/claw.ts";

const YML = ".github/claw.yml";
const YAML = ".github/claw.yaml";

it("reads either spelling, falls back to the owner's settings and follows `_extends`", async () => {
  const ownerSettings = "supervised: true\ninbox: 1\nnetwork: [a.example.com]\nbudget: { run: { steps: 7 } }";
  const claw = await startClaw({
    repos: {
      [REPO]: { files: { "README.md": "" } },
      "acme/.github": { private: true, files: { [YAML]: ownerSettings } },
      "acme/presets": { files: { "strict.yml": "_extends: .github\nrounds: 1", "invalid.yml": "round: 1" } },
      "acme/internal": { private: true, files: { [YML]: "rounds: 9" } },
    },
  });
  await claw.waitUntilIdle();
  const client = await claw.services.github.getClientByName(REPO);
  const maintainer = claw.github.actAs("maintainer");
  async function readAfterPush(files: object) {
    await maintainer.pushFiles(REPO, "main", files);
    return readSettings(client);
  }

  expect(await readSettings(client)).toMatchObject({ supervised: true, inbox: undefined });
  expect(await readAfterPush({ [YAML]: "rounds: 2" })).toMatchObject({ rounds: 2, supervised: false });
  const overrides = "network: [b.example.com]\nbudget: { run: { minutes: 5 } }";
  expect(await readAfterPush({ [YAML]: `_extends: presets:strict.yml\n${overrides}` })).toMatchObject({
    supervised: true,
    rounds: 1,
    network: ["b.example.com"],
    budget: { run: { steps: 7, minutes: 5 } },
  });

  for (const [reference, expectedError] of [
    ["acme/internal", "cannot read that file"],
    ["presets:invalid.yml", "`acme/presets:invalid.yml` is invalid"],
    ["presets:../secrets.yml", "`_extends` must be"],
    ["widgets", "forms a cycle"],
  ]) {
    await expect(readAfterPush({ [YAML]: `_extends: ${reference}` })).rejects.toThrow(expectedError);
  }

  const { number } = await maintainer.openPullRequest(REPO, { title: "Add settings", files: { [YML]: "rounds: 2" } });
  await claw.waitUntilIdle();
  expect(claw.listBotComments(number)).toEqual([expect.stringContaining("Keep only one")]);
  await expect(readAfterPush({ [YML]: "rounds: 2" })).rejects.toThrow("Keep only one");
});
