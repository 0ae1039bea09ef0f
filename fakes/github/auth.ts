import { randomBytes, verify } from "node:crypto";
import { hasPermission } from "./access.ts";
import { throwApiError } from "./errors.ts";

const LOGIN_PATTERN = /^[a-z\d][a-z\d-]{0,38}$/i;
const TOKEN_TTL_MS = 3_600_000;
const MAX_JWT_TTL_SECONDS = 600;

/** Returns the actor: `{user}` for a user, `{user, token}` for an installation, `{jwt: true}` for the App, else `{}`. */
export function authenticateRequest(github, header?: string) {
  if (!header) return {};
  const secret = parseCredential(header);
  if (secret.startsWith("ghs_")) {
    const token = github.tokens.get(secret);
    const valid = token && token.expiresAt > github.getTimeMs() && github.installations.has(token.installation.id);
    return valid ? { user: github.getAccount(github.app.login), token } : throwApiError(401, "Bad credentials");
  }
  if (secret.startsWith("eyJ") && /^bearer /i.test(header)) return verifyJwt(github.app, secret);
  return LOGIN_PATTERN.test(secret) ? { user: github.getAccount(secret) } : throwApiError(401, "Bad credentials");
}

export const isAppCredential = (header = "") => /^(ghs_|eyJ)/.test(parseCredential(header));

function parseCredential(header: string) {
  const [scheme, value = ""] = header.split(" ");
  if (/^(bearer|token)$/i.test(scheme)) return value;
  if (!/^basic$/i.test(scheme)) return "";
  const [name, password] = Buffer.from(value, "base64").toString().split(":");
  return password || name;
}

function verifyJwt(app, jwt: string) {
  const [header, payload = "", signature = ""] = jwt.split(".");
  if (!verify("sha256", Buffer.from(`${header}.${payload}`), app.publicKey, Buffer.from(signature, "base64url"))) {
    throwApiError(401, "A JSON web token could not be decoded");
  }
  const { iss, exp } = JSON.parse(Buffer.from(payload, "base64url").toString());
  const secondsLeft = exp - Date.now() / 1000;
  if (String(iss) !== String(app.id) && iss !== app.clientId) throwApiError(401, "Integration not found");
  if (!(secondsLeft > 0))
    throwApiError(
      401,
      "'Expiration time' claim ('exp') must be a numeric value representing the future time at which the assertion expires",
    );
  if (secondsLeft > MAX_JWT_TTL_SECONDS) throwApiError(401, "'Expiration time' claim ('exp') is too far in the future");
  return { jwt: true };
}

export function issueToken(github, installation, { repositories = [], repository_ids = [], permissions }) {
  const repos = [
    ...repository_ids.map((id) => github.repos.get(id)),
    ...repositories.map((name) => github.findRepo(`${installation.account.login}/${name}`)),
  ];
  if (repos.length > 500 || repos.some((repo) => repo?.installation !== installation)) {
    throwApiError(
      422,
      "There is at least one repository that does not exist or is not accessible to the parent installation.",
    );
  }
  const requestedPermissions = Object.entries<string>(permissions ?? {});
  if (requestedPermissions.some(([name, level]) => !hasPermission(installation.permissions, name, level))) {
    throwApiError(422, "The permissions requested are not granted to this installation.");
  }
  const token = {
    // Current GitHub tokens are longer than the former 40 characters.
    secret: `ghs_${github.app.id}_${randomBytes(48).toString("base64url")}`,
    installation,
    repos: repos.length > 0 ? repos : undefined,
    permissions: { metadata: "read", ...(requestedPermissions.length > 0 ? permissions : installation.permissions) },
    expiresAt: github.getTimeMs() + TOKEN_TTL_MS,
  };
  github.tokens.set(token.secret, token);
  return token;
}
