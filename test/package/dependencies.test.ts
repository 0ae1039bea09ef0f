import { readdirSync, readFileSync } from "node:fs";
import { stripTypeScriptTypes } from "node:module";
import { join } from "node:path";
import { expect, it } from "vitest";

const { dependencies, files } = JSON.parse(readFileSync("package.json", "utf8"));

it("depends on exactly the packages that src/ imports at run time", () => {
  const sources = readdirSync("src", { recursive: true, encoding: "utf8" }).filter((path) => path.endsWith(".ts"));
  const imported = sources.flatMap((path) => {
    const text = stripTypeScriptTypes(readFileSync(join("src", path), "utf8"));
    const found = text.matchAll(
      /(?:^(?:import|export|\}) (?:.* )?from |^import |\bimport\()"((?:@[\w-]+\/)?\w[\w.-]*)["/]/gm,
    );
    return [...found].map(([, name]) => name);
  });
  expect([...new Set(imported)].sort()).toEqual(Object.keys(dependencies).sort());
});

it("lets Docker see all that the package ships", () => {
  const allowed = readFileSync(".dockerignore", "utf8").split("\n");
  expect(files.filter((path) => !allowed.includes(`!${path}`))).toEqual(["dist"]);
});
