import { measureBackup } from "./growth/backup.ts";
import { measureCheckoutMemory } from "./growth/checkout.ts";
import { measureEditWrites } from "./growth/edits.ts";
import { measureIdleCommands } from "./growth/idle.ts";

/** Measures the costs that could grow with a deployment's data, at about ten times the usual size. */
export default async function measureGrowth() {
  const figures = [];
  for (const measure of [measureCheckoutMemory, measureEditWrites, measureBackup, measureIdleCommands]) {
    figures.push(...(await measure()));
  }
  return figures;
}
