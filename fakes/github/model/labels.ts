import { requireItemWrite } from "../access.ts";
import { requireText, throwApiError, throwValidationError } from "../errors.ts";
import { serializeLabel } from "../json/issues.ts";
import { addToTimeline, emitItemEvent, recordItemChange } from "./events.ts";

export const findLabel = (repo, name: string) => repo.labels.get(name.toLowerCase());

export function findOrCreateLabel(repo, name: string) {
  const label =
    findLabel(repo, name) ?? repo.github.createNode("Label", { repo, name, color: "ededed", description: null });
  repo.labels.set(name.toLowerCase(), label);
  return label;
}

export function validateLabel({ name, color = "ededed", description = null }) {
  if (!/^[0-9a-f]{6}$/i.test(color)) throwValidationError("Label", "color", "invalid");
  if (description?.length > 100)
    throwValidationError("Label", "description", "custom", "description is too long (maximum is 100 characters)");
  return { name: requireText(name, "Label", "name", 50), color, description };
}

/** Adds `labels` to `item`, creating those that the repository does not have. */
export function addLabels(actor, item, labels: any[]) {
  requireItemWrite(actor, item, "triage");
  for (const name of parseLabelNames(labels)) {
    const label = findOrCreateLabel(item.repo, name);
    if (item.labels.includes(label)) continue;
    item.labels.push(label);
    addToTimeline(item, "LabeledEvent", actor.user, { label });
    recordItemChange(actor, item, "label.added", { label: label.name });
    emitItemEvent(actor, item, "labeled", { label: serializeLabel(label) });
  }
}

export function removeLabel(actor, item, name: string) {
  requireItemWrite(actor, item, "triage");
  const label = findLabel(item.repo, name);
  if (!item.labels.includes(label)) throwApiError(404, "Label does not exist");
  item.labels.splice(item.labels.indexOf(label), 1);
  addToTimeline(item, "UnlabeledEvent", actor.user, { label });
  recordItemChange(actor, item, "label.removed", { label: label.name });
  emitItemEvent(actor, item, "unlabeled", { label: serializeLabel(label) });
}

export function replaceLabels(actor, item, labels: any[]) {
  const retainedLabels = parseLabelNames(labels).map((name) => findLabel(item.repo, name));
  for (const label of item.labels.filter((label) => !retainedLabels.includes(label)))
    removeLabel(actor, item, label.name);
  addLabels(actor, item, labels);
}

function parseLabelNames(labels: any[]) {
  if (!Array.isArray(labels))
    throwApiError(422, "Invalid request.\n\nFor 'properties/labels', the value is not an array.");
  return labels.map((label) => requireText(label?.name ?? label, "Label", "name", 50));
}
