import { generateKeyPairSync } from "node:crypto";
import { expect, it } from "vitest";
import { findSecrets, redactSecrets } from "../../src/lib/secrets.ts";

// Tokens are built at run time so that secret scanners do not flag this file.
const generateCharacters = (length) => "a1B2c3D4e5".repeat(10).slice(0, length);
const pem = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" }).trim();

it.each([
  ["GitHub token", `ghs_${generateCharacters(36)}`],
  ["GitHub token", `github_pat_${generateCharacters(82)}`],
  ["OpenAI key", `sk-proj-${generateCharacters(60)}`],
  ["Anthropic key", `sk-ant-api03-${generateCharacters(90)}`],
  ["E2B key", `e2b_${generateCharacters(40).toLowerCase()}`],
  ["Telegram bot token", `123456789:AA${generateCharacters(33)}`],
  ["AWS access key", `AKIA${"Q2W3".repeat(4)}`],
  ["npm token", `npm_${generateCharacters(36)}`],
  ["private key", pem],
  ["private key", pem.replaceAll("\n", "\\n")],
])("finds and redacts a %s", (kind, secret) => {
  expect(findSecrets(`key = "${secret}";`)).toEqual([kind]);
  expect(redactSecrets(`key = "${secret}";`)).toBe('key = "[redacted]";');
});

it.each([
  `commit ${"4f2a".repeat(10)} sha512-${generateCharacters(86)}==`,
  `ghp_${"x".repeat(36)} AKIAIOSFODNN7EXAMPLE`,
  `task-${generateCharacters(48)} sk-learn`,
  'pem.startsWith("-----BEGIN PRIVATE KEY-----")',
  "postgres://postgres:postgres@localhost/test",
])("reports no secret in %s", (text) => {
  expect(findSecrets(text)).toEqual([]);
});

it("redacts known secrets in any encoding, and passwords in URLs", () => {
  const text = 'p"ss/word p\\"ss/word p%22ss%2Fword redis://:hunter2@host a';
  expect(redactSecrets(text, ['p"ss/word', "", "a"])).toBe(
    "[redacted] [redacted] [redacted] redis://:[redacted]@host a",
  );
});
