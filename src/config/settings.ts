import { z } from "zod";
import type { SafeMarkdown } from "../lib/safe-markdown.ts";
import { UserError } from "../lib/user-error.ts";
import { allowedCommandSchema, DEFAULT_ALLOWED_COMMANDS } from "./allowed-commands.ts";
import * as messages from "./messages.ts";
import { createSectionSchema, itemRefSchema } from "./schemas.ts";
import { formatValidationErrors } from "./validation-errors.ts";
import { parseYaml } from "./yaml.ts";

export const SETTINGS_PATH = ".github/claw.yml";

const shellCommandSchema = z.string().trim().min(1).optional();
const BOOLEAN_OR_COMMAND_MESSAGE = "must be `true`, `false` or a shell command";
/** YAML parses `no` and a quoted `"true"` as strings, which Claw would run as commands. */
const BOOLEAN_LIKE = /^(?:yes|no|on|off|true|false)$/i;
const complianceCheckSchema = z
  .union([z.boolean(), z.string().trim().min(1)], BOOLEAN_OR_COMMAND_MESSAGE)
  .refine((value) => typeof value === "boolean" || !BOOLEAN_LIKE.test(value), BOOLEAN_OR_COMMAND_MESSAGE)
  .default(false);
const licenseSchema = z
  .string()
  .trim()
  .regex(/^[\w.+:() -]{1,200}$/, "must be an SPDX licence expression, such as `MIT` or `Apache-2.0 OR MIT`");
const labelSchema = z.string().trim().min(1).max(50);
const labelCommandSchema = z
  .string()
  .trim()
  .min(1)
  .overwrite((command) => command.replace(/^\/claw\s+/i, ""));
export const hostSchema = z
  .string()
  .toLowerCase()
  .regex(
    /^(?:\*\.)?(?:[a-z\d][a-z\d-]{0,62}\.)+[a-z][a-z\d-]{1,62}$/,
    "must be a host name such as `api.example.com` or `*.example.com`, with no scheme, port or path",
  );

function createBudgetSchema(scope: string, defaults: { steps: number; minutes: number; tokens: number }) {
  return createSectionSchema({
    steps: z.int().positive().default(defaults.steps).describe(`Maximum model calls ${scope}.`),
    minutes: z.number().positive().default(defaults.minutes).describe(`Maximum minutes of work ${scope}.`),
    tokens: z.int().positive().default(defaults.tokens).describe(`Maximum input and output tokens ${scope}.`),
  }).prefault({});
}

const baseFileSchema = z
  .string()
  .regex(
    /^(?:[\w-]+\/)?\.?[\w-][\w.-]*(?::(?:\.?[\w-][\w.-]*\/)*[\w.-]+\.ya?ml)?$/,
    "must be `repo`, `owner/repo` or `owner/repo:path.yml`",
  );

export const settingsSchema = createSectionSchema({
  _extends: baseFileSchema.optional().describe("Another repository's settings that this file overrides."),
  setup: shellCommandSchema.describe("Shell command that installs dependencies. It can reach package registries."),
  format: shellCommandSchema.describe("Shell command that formats the code."),
  lint: shellCommandSchema.describe("Shell command that lints the code."),
  test: shellCommandSchema.describe("Shell command that runs the tests."),
  command_minutes: z
    .number()
    .positive()
    .max(120)
    .default(20)
    .describe("Timeout in minutes for `setup`, `format`, `lint` and `test`."),
  rounds: z
    .int()
    .positive()
    .max(20)
    .default(3)
    .describe("Number of times the checks may fail before Claw stops and asks for help."),
  network: z.array(hostSchema).default([]).describe("Hosts that the sandbox can reach after `setup`."),
  engine: z.enum(["claw", "codex"]).default("claw").describe("The coding agent: Claw's own, or the Codex CLI."),
  supervised: z.boolean().default(false).describe("Require a maintainer's approval for the agent's commands."),
  allowed_commands: z
    .array(allowedCommandSchema)
    .max(200)
    .default(DEFAULT_ALLOWED_COMMANDS)
    .describe("Commands that need no approval when `supervised` is on. A final `*` allows any further arguments."),
  compliance: createSectionSchema({
    spdx: licenseSchema.optional().describe("The licence that each new source file must name in an SPDX header."),
    audit: complianceCheckSchema.describe(
      "Audit the dependencies: `true` for the ecosystem's own tool, or a shell command.",
    ),
    sbom: complianceCheckSchema.describe(
      "Generate an SBOM: `true`, or a shell command that prints CycloneDX or SPDX JSON.",
    ),
  })
    .prefault({})
    .describe("Checks on each change that `/claw fix` proposes."),
  inbox: itemRefSchema
    .optional()
    .describe("The issue where runs report if they have no issue or pull request of their own."),
  approval_days: z.number().positive().max(90).default(7).describe("Days until an unapproved proposal expires."),
  closing_comment: z
    .string()
    .trim()
    .min(1)
    .max(5000)
    .refine(
      (text) => !/\{(?!reason\}|default\})\w+\}/.test(text),
      "may use only the placeholders `{reason}` and `{default}`",
    )
    .optional()
    .describe(
      "The comment on each item that Claw closes. `{reason}` becomes text such as “as a duplicate of #12”, and `{default}` becomes Claw's standard paragraphs.",
    ),
  labels: z
    .record(labelSchema, labelCommandSchema)
    .default({})
    .describe("Maps a label to the command that adding it runs, such as `needs-triage: triage --mode plan`."),
  allowed_labels: z.array(labelSchema).default([]).describe("The repository's own labels that Claw may add."),
  dependents: z
    .array(z.string().regex(/^[\w.-]+\/[\w.-]+$/, "must be a repository, such as `owner/name`"))
    .max(10)
    .default([])
    .describe("Repositories in which Claw proposes follow-up issues after a merge, in order."),
  suggest: createSectionSchema({
    labels: z
      .boolean()
      .default(false)
      .describe("Suggest labels. Add those in `allowed_labels` whose measured precision is 90% or more."),
    duplicates: z.boolean().default(false).describe("Comment with likely duplicates of each new issue."),
  })
    .prefault({})
    .describe("Automatic suggestions on new issues."),
  sweep: createSectionSchema({
    schedule: z
      .enum(["daily", "weekly", "monthly"])
      .optional()
      .describe("Run a sweep on this schedule, and report to `inbox`."),
    low_signal: z.boolean().default(false).describe("Scheduled sweeps also review low-signal pull requests."),
    clusters: z
      .int()
      .positive()
      .max(50)
      .default(20)
      .describe("Maximum groups of ten pull requests in a low-signal sweep."),
  })
    .prefault({})
    .describe("Sweeps of the whole backlog."),
  budget: createSectionSchema({
    run: createBudgetSchema("per run", { steps: 200, minutes: 60, tokens: 5_000_000 }).describe("Limits for one run."),
    day: createBudgetSchema("per day", { steps: 3_000, minutes: 600, tokens: 50_000_000 }).describe(
      "Limits for all of the repository's runs in one day.",
    ),
  })
    .prefault({})
    .describe("Limits on model usage and run time."),
});

export type Settings = z.output<typeof settingsSchema>;

/**
 * Parses a repository's settings, or returns the defaults if `text` is undefined. Throws on any invalid setting,
 * because falling back to a default could be more permissive than the maintainer intended.
 */
export function parseSettings(text: string | undefined, fileName = SETTINGS_PATH): Settings {
  return validateSettings(parseSettingsYaml(text ?? "", fileName) ?? {}, fileName);
}

export function validateSettings(data: unknown, fileName = SETTINGS_PATH): Settings {
  const result = settingsSchema.safeParse(data);
  if (!result.success) throw createSettingsError(fileName, formatValidationErrors(result.error, settingsSchema, data));
  if (result.data.engine === "codex" && result.data.supervised)
    throw createSettingsError(fileName, [messages.SUPERVISED_CODEX]);
  return result.data;
}

function parseSettingsYaml(text: string, fileName: string): unknown {
  try {
    return parseYaml(text);
  } catch (error) {
    throw error instanceof UserError ? createSettingsError(fileName, [error.message]) : error;
  }
}

function createSettingsError(fileName: string, errors: SafeMarkdown[]): UserError {
  return new UserError(messages.formatInvalidSettings(fileName, errors));
}
