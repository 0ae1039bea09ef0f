// `npm run docs` runs these tests with --update, which regenerates the reference tables and the JSON Schema.
import { existsSync, globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";
import { z } from "zod";
import { program } from "../src/cli/program.ts";
import { formatCommandTable } from "../src/commands/help.ts";
import { COMMANDS } from "../src/commands/table.ts";
import { VARIABLE_GROUPS } from "../src/config/env-schema.ts";
import { parseSettings, settingsSchema } from "../src/config/settings.ts";

const schema = z.toJSONSchema(settingsSchema, { io: "input", target: "draft-7" });

/** Compares the page's generated sections, in order, with `sections`. */
function expectGeneratedSections(path: string, ...sections: string[]) {
  const page = readFileSync(path, "utf8").replace(
    /(?<=<!-- generated -->\n).*?(?=<!-- \/generated -->)/gs,
    () => `\n${sections.shift()}\n\n`,
  );
  return expect(page).toMatchFileSnapshot(`../${path}`);
}

function formatTable(header: string[], rows: string[][]) {
  const formatRow = (cells: string[]) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [formatRow(header), `|${"---|".repeat(header.length)}`, ...rows.map(formatRow)].join("\n");
}

function listSettingRows({ properties }, defaults, prefix = ""): string[][] {
  return Object.entries<any>(properties).flatMap(([key, setting]) => {
    if (setting.properties) return listSettingRows(setting, defaults[key], `${prefix}${key}.`);
    const value = JSON.stringify(defaults[key]) ?? "";
    const defaultCell = value.length > 30 ? "see the schema" : value && `\`${value}\``;
    const choices = setting.enum ? ` One of ${setting.enum.map((choice) => `\`${choice}\``).join(", ")}.` : "";
    return [[`\`${prefix}${key}\``, defaultCell, `${setting.description}${choices}`]];
  });
}

function createVariableRow([name, variable]: [string, any]) {
  const { success, data } = variable.safeParse(undefined);
  const hasDefault = typeof data === "number" || typeof data === "string";
  // A default path is resolved against the working directory.
  const defaultCell = hasDefault ? `\`${String(data).replace(`${process.cwd()}/`, "")}\`` : "";
  return [`\`${name}\``, success ? defaultCell : "required", variable.description];
}

function listCliRows(command, prefix = "claw"): string[][] {
  return command.commands.flatMap((child) => {
    const name = `${prefix} ${child.name()}`;
    if (child.commands.length > 0) return listCliRows(child, name);
    const usage = [
      name,
      child.usage().replace("[options]", "").trim(),
      ...child.options.map(({ flags }) => `[${flags}]`),
    ];
    return [[`\`${usage.filter(Boolean).join(" ")}\``, child.description()]];
  });
}

it("lists every comment command and CLI command in the manual", () =>
  expectGeneratedSections(
    "docs/commands.md",
    formatCommandTable(COMMANDS),
    formatTable(["Command", "What it does"], listCliRows(program)),
  ));

it("lists every setting and variable in the manual", () => {
  const variableTables = Object.entries(VARIABLE_GROUPS).map(
    ([title, variables]) =>
      `### ${title}\n\n${formatTable(["Variable", "Default", "Meaning"], Object.entries(variables).map(createVariableRow))}`,
  );
  return expectGeneratedSections(
    "docs/settings.md",
    formatTable(["Key", "Default", "Meaning"], listSettingRows(schema as any, parseSettings(undefined))),
    variableTables.join("\n\n"),
  );
});

it("ships the JSON Schema of the settings", async () => {
  expect(schema).toMatchObject({ additionalProperties: false, properties: { approval_days: { default: 7 } } });
  expect(schema.required).toBeUndefined();
  await expect(`${JSON.stringify({ title: ".github/claw.yml", ...schema }, null, 2)}\n`).toMatchFileSnapshot(
    "../claw.schema.json",
  );
});

function listAnchors(path: string) {
  const headings = readFileSync(path, "utf8").matchAll(/^#+ (.+)$/gm);
  return [...headings].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

it("has no broken link in the manual", () => {
  const brokenLinks = globSync(["*.md", "docs/*.md"]).flatMap((page) =>
    [...readFileSync(page, "utf8").matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].flatMap(
      ([link, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return existsSync(target) && (!anchor || listAnchors(target).includes(anchor)) ? [] : `${page}: ${link}`;
      },
    ),
  );
  expect(brokenLinks).toEqual([]);
});
