import { type CANCEL_SYMBOL, confirm, isCancel, type Option, password, select, text } from "@clack/prompts";
import { OperatorError } from "../../lib/user-error.ts";

async function awaitAnswer<T>(question: Promise<T | typeof CANCEL_SYMBOL>): Promise<T> {
  const answer = await question;
  if (isCancel(answer)) {
    throw new OperatorError("Setup was cancelled. Your answers are saved; run `claw setup` to continue.");
  }
  return answer;
}

/** Repeats the question while `findProblem` returns a message for the answer. */
export async function askText(
  message: string,
  findProblem: (answer: string) => string | undefined,
  initialValue?: string,
): Promise<string> {
  const validate = (answer = "") => findProblem(answer.trim());
  return ((await awaitAnswer(text({ message, initialValue, validate }))) ?? "").trim();
}

/** The input is masked. */
export async function askSecret(message: string, { optional = false } = {}): Promise<string> {
  const validate = (answer = "") => (optional || answer.trim() ? undefined : "Claw cannot run without it.");
  return ((await awaitAnswer(password({ message, validate }))) ?? "").trim();
}

export const askConfirmation = (message: string, initialValue: boolean): Promise<boolean> =>
  awaitAnswer(confirm({ message, initialValue }));

export const askChoice = <T extends string>(message: string, options: Option<T>[]): Promise<T> =>
  awaitAnswer(select({ message, options }));

export const validateUrl = (answer: string): string | undefined =>
  /^https?:\/\//.test(answer) && URL.canParse(answer) ? undefined : "Enter a full URL that starts with https://.";

export const validateRequired = (answer: string): string | undefined => (answer ? undefined : "A value is required.");
