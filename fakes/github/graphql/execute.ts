import { readFile } from "node:fs/promises";
import {
  buildClientSchema,
  execute,
  GraphQLError,
  getNamedType,
  getOperationAST,
  isEnumType,
  parse,
  validate,
} from "graphql";
import { LRUCache } from "lru-cache";
import { ApiError, throwApiError } from "../errors.ts";
import { checkResolvers } from "./checks.ts";
import { buildConnection } from "./connection.ts";
import { computeQueryCost } from "./cost.ts";
import { gitResolvers } from "./git.ts";
import { itemResolvers } from "./items.ts";
import { mutationResolvers } from "./mutations.ts";
import { pullRequestResolvers } from "./pull-requests.ts";
import { repoResolvers } from "./repos.ts";

const RESOLVERS = {
  ...repoResolvers,
  ...itemResolvers,
  ...pullRequestResolvers,
  ...gitResolvers,
  ...checkResolvers,
  ...mutationResolvers,
};
const COMMON_RESOLVERS = {
  id: (source) => source.nodeId,
  databaseId: (source) => source.id,
  fullDatabaseId: (source) => source.id && String(source.id),
  repository: (source) => source.repository ?? source.repo,
};
const ERROR_TYPES = { 403: "FORBIDDEN", 404: "NOT_FOUND" };

// GitHub's published schema, built on first use and shared by every fake in the process.
let schemaPromise: Promise<any>;
const documentCache = new LRUCache<string, any>({ max: 200 });

async function loadSchema() {
  // The package's entry point would also read the IDL and build a schema of its own.
  const path = new URL("schema.json", import.meta.resolve("@octokit/graphql-schema"));
  return buildClientSchema(JSON.parse(await readFile(path, "utf8")), { assumeValid: true });
}

export async function runGraphql({ github, actor, body: { query, variables, operationName } }) {
  if (!actor.user) throwApiError(401, "This endpoint requires you to be authenticated.");
  if (typeof query !== "string")
    return { errors: [{ message: "A query attribute must be specified and must be a string." }] };
  schemaPromise ??= loadSchema();
  const schema = await schemaPromise;
  const variableValues = typeof variables === "string" ? JSON.parse(variables) : (variables ?? {});

  try {
    const document = documentCache.get(query) ?? parse(query);
    const validationErrors = documentCache.has(query) ? [] : validate(schema, document);
    if (validationErrors.length > 0) return { errors: validationErrors.map(serializeError) };
    documentCache.set(query, document);

    const operation = getOperationAST(document, operationName);
    if (!operation) throw new GraphQLError("An operation name is required");
    const size = computeQueryCost(schema, document, operation, variableValues);
    if (!github.rateLimiter.consumePoints(actor, "graphql", size.cost))
      return { errors: [{ type: "RATE_LIMITED", message: "API rate limit exceeded" }] };
    if (size.nodeCount > github.maxQueryNodeCount) throwApiError(502, "We couldn't respond to your request in time.");
    if (operation.operation === "mutation") github.rateLimiter.consumeWrite(actor);

    const contextValue = { github, actor, ...size, mergeStateRepos: new Set() };
    const resolveType = (source) => source.kind;
    const { data, errors } = await execute({
      schema,
      document,
      operationName,
      variableValues,
      contextValue,
      fieldResolver: resolveField,
      typeResolver: resolveType,
    });
    for (const repo of contextValue.mergeStateRepos as Set<any>) repo.unknownMergeStateReads--;
    return { data, errors: errors?.map(serializeError) };
  } catch (error) {
    if (error instanceof GraphQLError) return { errors: [serializeError(error)] };
    throw error;
  }
}

/** Uses the field's entry in `RESOLVERS`, or else the record's property. Lists of a connection type are paginated. */
function resolveField(source, args, context, { parentType, fieldName, returnType }) {
  const resolve = RESOLVERS[parentType.name]?.[fieldName] ?? COMMON_RESOLVERS[fieldName];
  const value = resolve ? resolve(source, args, context) : source?.[fieldName];
  if (value === undefined) throw new Error(`The fake GitHub has no resolver for ${parentType.name}.${fieldName}`);
  const type = getNamedType(returnType);
  if (value && type.name.endsWith("Connection")) return buildConnection(value, args);
  return isEnumType(type) && typeof value === "string" ? value.toUpperCase() : value;
}

function serializeError({ message, path, locations, originalError, extensions }: GraphQLError) {
  if (originalError instanceof ApiError) {
    const [detail]: any[] = originalError.errors ?? [];
    return {
      type: ERROR_TYPES[originalError.status] ?? "UNPROCESSABLE",
      path,
      locations,
      message: detail?.message ?? message,
    };
  }
  // Clients may tolerate an error in one field, so an internal error of the fake is also logged.
  if (originalError && !(originalError instanceof GraphQLError)) console.error(originalError);
  return { type: extensions?.type, path, locations, message };
}
