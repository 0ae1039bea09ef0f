import { InvalidArgumentError } from "commander";

export function parseItemNumber(text: string): number {
  if (!/^#?[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Expected an issue or pull request number.");
  return Number(text.replace("#", ""));
}

export function parseRepositoryName(text: string): string {
  if (!/^[\w.-]+\/[\w.-]+$/.test(text)) throw new InvalidArgumentError("Expected a repository as owner/name.");
  return text;
}

export function parseFraction(text: string): number {
  const value = Number(text);
  if (!(value > 0 && value <= 1))
    throw new InvalidArgumentError("Expected a fraction above 0 and at most 1, such as 0.2.");
  return value;
}

export function parsePositiveInteger(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Expected a positive integer.");
  return Number(text);
}
