import { readFileSync } from "node:fs";
import { Command, Option } from "commander";
import { resolvePackagePath } from "../lib/package-path.ts";
import { parseFraction, parseItemNumber, parsePositiveInteger, parseRepositoryName } from "./arguments.ts";

/** The command-line interface. Each action imports its module on demand, which keeps start-up fast. */
export const program = new Command("claw")
  .description("Triage duplicates and write fixes, on a maintainer's approval.")
  .version(JSON.parse(readFileSync(resolvePackagePath("package.json"), "utf8")).version);

const BACKLOG_ARGUMENT_HELP =
  "an installed owner/repo, or a file saved by `gh issue list --json`, `gh pr list --json` or the REST API, or JSON Lines";

program
  .command("setup")
  .description("Register the App on GitHub, check your keys, and write .env")
  .action(async () => (await import("./setup/setup.ts")).runSetup());

program
  .command("doctor")
  .description("Check each service that Claw depends on, and explain how to fix failures. Writes to no repository")
  .option("--repo <owner/name>", "the repository to read, rather than the first", parseRepositoryName)
  .option("--json", "print JSON")
  .action(async (options) => (await import("./doctor/doctor.ts")).runDoctor(options));

program
  .command("env")
  .description("Detect a repository's setup and test commands, and run them in a sandbox. Needs no credentials")
  .argument("<directory>", "the root of a git repository")
  .option("--json", "print JSON")
  .action(async (directory, options) => (await import("./env.ts")).checkEnvironment(directory, options));

program
  .command("serve")
  .description("Run the App: webhooks, Telegram and workers")
  .action(async () => (await import("./serve.ts")).runServer("serve"));

program
  .command("worker")
  .description("Add workers to a running App")
  .action(async () => (await import("./serve.ts")).runServer("worker"));

program
  .command("similar")
  .description("List the earlier items that an issue or pull request may duplicate")
  .argument("<backlog>", BACKLOG_ARGUMENT_HELP)
  .argument("<number>", "the item's number", parseItemNumber)
  .option("--json", "print JSON")
  .action(async (source, number, options) => (await import("./similar.ts")).printSimilar(source, number, options));

program
  .command("sweep")
  .description("Find a backlog's clusters of likely duplicates, surest first")
  .argument("<backlog>", BACKLOG_ARGUMENT_HELP)
  .option("--all", "include closed items")
  .option("--share <fraction>", "continue until this fraction of the items is clustered, such as 0.2", parseFraction)
  .option("--jobs <directory>", "write a job file for each cluster to this directory")
  .option("--repo <owner/name>", "the repository that a file's jobs are for", parseRepositoryName)
  .addOption(
    new Option("--model", "do the work of `/claw sweep` with your model, and print its report").conflicts([
      "all",
      "share",
      "jobs",
    ]),
  )
  .option("--label <name>", "with --model: check only the items with this label")
  .option("--limit <count>", "with --model: check at most this many items", parsePositiveInteger)
  .option("--json", "print JSON")
  .action(async (source, options, command) => {
    if (options.model) return (await import("./model-sweep.ts")).printModelSweep(source, options);
    if (options.label || options.limit) command.error("error: --label and --limit need --model");
    return (await import("./sweep.ts")).printSweep(source, options);
  });

program
  .command("backtest")
  .description("Replay a backlog, and count the past duplicates that Claw would have found")
  .argument("<backlog>", BACKLOG_ARGUMENT_HELP)
  .option("--labels", "measure each label's precision and recall instead")
  .addOption(new Option("--model", "measure your model's recall and cost on a sample").conflicts("labels"))
  .option(
    "--sample <count>",
    "with --model: replay this many duplicates, and as many other issues",
    parsePositiveInteger,
  )
  .option("--json", "print JSON")
  .action(async (source, options, command) => {
    if (options.model) return (await import("./model-backtest.ts")).printModelBacktest(source, options);
    if (options.sample) command.error("error: --sample needs --model");
    if (options.labels) return (await import("./labels.ts")).printLabelBacktest(source, options);
    return (await import("./backtest.ts")).printBacktest(source, options);
  });

program
  .command("labels")
  .description("Predict labels for the issues that have none, learned from the others")
  .argument("<backlog>", BACKLOG_ARGUMENT_HELP)
  .option("--json", "print JSON")
  .action(async (source, options) => (await import("./labels.ts")).printLabels(source, options));

const job = program.command("job").description("Work with job files, which say what a triage run may propose");

job
  .command("validate")
  .description("Check job files for errors")
  .argument("<file...>", "job files: Markdown with YAML front matter")
  .option("--json", "print JSON")
  .action(async (files, options) => (await import("./job.ts")).validateJobs(files, options));

job
  .command("render")
  .description("Print the prompt that a job gives the model, without the items' text")
  .argument("<file>", "a job file")
  .action(async (file) => (await import("./job-run.ts")).printJobPrompt(file));

job
  .command("run")
  .description("Queue a job's triage. Whatever it proposes waits for a maintainer's approval")
  .argument("<file>", "a job file")
  .option("--dry-run", "read the items and print the prompt, but call no model and post nothing")
  .option("--offline", "a dry run that does not read GitHub, and needs no credentials")
  .action(async (file, options) => (await import("./job-run.ts")).runJob(file, options));

const runs = program.command("runs").description("Inspect runs from any machine that can reach Claw's Redis");

runs
  .command("list")
  .description("List runs, newest first")
  .option("--repo <owner/name>", "only this repository's", parseRepositoryName)
  .option("--active", "only those that have not ended")
  .option("--limit <count>", "the maximum number of runs", parsePositiveInteger, 30)
  .option("--json", "print JSON")
  .action(async (options) => (await import("./runs.ts")).listRuns(options));

runs
  .command("show")
  .description("Print a run's journal: its steps, commands, prompts and results")
  .argument("<id>", "the run's id")
  .option("--json", "print JSON")
  .action(async (id, options) => (await import("./runs.ts")).showRun(id, options));

runs
  .command("watch")
  .description("Follow a run until it ends")
  .argument("<id>", "the run's id")
  .option("--json", "print JSON Lines")
  .action(async (id, options) => (await import("./runs.ts")).watchRun(id, options));

runs
  .command("attach")
  .description("Pause a run's agent and open a shell in its sandbox. The agent resumes with your edits")
  .argument("<id>", "the run's id")
  .action(async (id) => (await import("./attach.ts")).attachToRun(id));

const ledger = program.command("ledger").description("Work with the record of who approved what");

ledger
  .command("export")
  .description("Print the ledger as JSON Lines")
  .action(async () => (await import("./ledger.ts")).exportLedger());

ledger
  .command("verify")
  .description("Check that no entry has been changed or removed")
  .argument("[file]", "an export to check, rather than the stored ledger")
  .action(async (file) => (await import("./ledger.ts")).verifyLedger(file));

program
  .command("pause")
  .description("Pause all runs and writes in every worker. Webhooks are still stored")
  .option("--off", "end the pause")
  .action(async (options) => (await import("./pause.ts")).setPauseState(options));

program
  .command("backup")
  .description("Save all of Claw's stored data to a file. Claw may be running")
  .argument("<file>", "a new file, such as claw-backup.jsonl.gz")
  .action(async (file) => (await import("./backup.ts")).createBackup(file));

program
  .command("restore")
  .description("Load a backup into a new data directory or an empty Redis database")
  .argument("<file>", "a file from `claw backup`")
  .action(async (file) => (await import("./backup.ts")).restoreBackup(file));
