import { GraphQLError, getArgumentValues, getNamedType, getVariableValues } from "graphql";

const MAX_NODES = 500_000;

function throwGraphqlError(type: string, message: string): never {
  throw new GraphQLError(message, { extensions: { type } });
}

/** Validates a query against GitHub's node limits, and computes its cost in points by GitHub's documented formula. */
export function computeQueryCost(schema, document, operation, inputs) {
  const { variableValues: variables, errors } = getVariableValues(schema, operation.variableDefinitions ?? [], inputs);
  if (errors) throw new GraphQLError(errors[0].message);
  let nodeCount = 0;
  let requestCount = 0;

  function* iterateFields(selectionSet, type) {
    for (const node of selectionSet?.selections ?? []) {
      if (node.kind === "Field") {
        if (!node.name.value.startsWith("__")) yield { node, field: type.getFields()[node.name.value] };
        continue;
      }
      const isSpreadTarget = (definition) =>
        definition.kind === "FragmentDefinition" && definition.name.value === node.name.value;
      const fragment = node.kind === "InlineFragment" ? node : document.definitions.find(isSpreadTarget);
      yield* iterateFields(
        fragment.selectionSet,
        fragment.typeCondition ? schema.getType(fragment.typeCondition.name.value) : type,
      );
    }
  }

  function visitSelections(selectionSet, parentType, parentCount: number) {
    for (const { node, field } of iterateFields(selectionSet, parentType)) {
      const type = getNamedType(field.type);
      let count = parentCount;
      if (type.name.endsWith("Connection")) {
        const selectsNodes = [...iterateFields(node.selectionSet, type)].some(({ field }) =>
          ["nodes", "edges"].includes(field.name),
        );
        count *= requirePageSize(field.name, getArgumentValues(field, node, variables), selectsNodes);
        nodeCount += count;
        requestCount += parentCount;
      }
      visitSelections(node.selectionSet, type, count);
    }
  }

  visitSelections(operation.selectionSet, schema.getRootType(operation.operation), 1);
  if (nodeCount > MAX_NODES) {
    const formattedCount = nodeCount.toLocaleString("en-US");
    throwGraphqlError(
      "MAX_NODE_LIMIT_EXCEEDED",
      `This query requests up to ${formattedCount} possible nodes which exceeds the maximum limit of 500,000.`,
    );
  }
  return { nodeCount, cost: Math.max(1, Math.round(requestCount / 100)) };
}

/** A connection that selects neither `nodes` nor `edges` needs no page size. */
function requirePageSize(name: string, { first, last }: any, selectsNodes: boolean) {
  const size = first ?? last;
  if (size == null && selectsNodes) {
    throwGraphqlError(
      "MISSING_PAGINATION_BOUNDARIES",
      `You must provide a \`first\` or \`last\` value to properly paginate the \`${name}\` connection.`,
    );
  }
  if (first != null && last != null) {
    throwGraphqlError(
      "INVALID_PAGINATION",
      `Passing both \`first\` and \`last\` to paginate the \`${name}\` connection is not supported.`,
    );
  }
  if (size > 100 || size < 0) {
    throwGraphqlError(
      "EXCESSIVE_PAGINATION",
      `Requesting ${size} records on the \`${name}\` connection exceeds the limit of 100 records.`,
    );
  }
  return size ?? 0;
}
