import type { Redis } from "ioredis";
import { z } from "zod";
import type { RepoClient } from "./client.ts";
import { ignoreNotFound } from "./errors.ts";

const ROLES = ["none", "read", "triage", "write"] as const;

/** `write` includes GitHub's maintain and admin roles. A user with it is a maintainer. */
export type Role = (typeof ROLES)[number];

export const hasMinimumRole = (role: Role, minimumRole: Role): boolean =>
  ROLES.indexOf(role) >= ROLES.indexOf(minimumRole);

async function readPermission(client: RepoClient, username: string) {
  const response = await ignoreNotFound(
    client.request("GET /repos/{owner}/{repo}/collaborators/{username}/permission", { ...client.repoParams, username }),
  );
  return response?.data;
}

/** Returns the immutable id of the account `login`. A login can be released and registered by another user. */
export async function readAccountId(client: RepoClient, login: string): Promise<number | undefined> {
  const user = (await readPermission(client, login))?.user;
  return user ? Number(user.id) : undefined;
}

/**
 * Reads the role of `login` without caching. It throws if GitHub is unreachable, so that authorization fails closed.
 * If `accountId` is set and `login` now belongs to another account, the role is `none`.
 */
export async function readRole(client: RepoClient, login: string, accountId?: number): Promise<Role> {
  const access = await readPermission(client, login);
  if (!access) return "none";
  const { permission, role_name, user } = access;
  if (accountId !== undefined && Number(user?.id) !== accountId) return "none";
  if (permission === "admin" || permission === "write") return "write";
  // `permission` reports the triage role as read. A custom role has its own name, but sets the flag of its base role.
  if (role_name === "triage" || user?.permissions?.triage) return "triage";
  return permission === "read" ? "read" : "none";
}

const MAINTAINERS_TTL_SECONDS = 600;

/** Returns the logins with write access, cached for ten minutes. Use it to protect their items, never to authorize. */
export async function readMaintainers(client: RepoClient, redis: Redis): Promise<string[]> {
  const key = `maintainers:${client.repo.id}`;
  const cached = await redis.get(key);
  if (cached !== null) return z.array(z.string()).parse(JSON.parse(cached));
  const collaborators = await client.paginate("GET /repos/{owner}/{repo}/collaborators", {
    ...client.repoParams,
    per_page: 100,
  });
  const logins = collaborators.filter(({ permissions }) => permissions?.push).map(({ login }) => login);
  await redis.set(key, JSON.stringify(logins), "EX", MAINTAINERS_TTL_SECONDS);
  return logins;
}
