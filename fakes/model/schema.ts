const UNSUPPORTED_KEYWORDS = [
  "allOf",
  "oneOf",
  "not",
  "if",
  "patternProperties",
  "propertyNames",
  "uniqueItems",
  "prefixItems",
];
const FORMATS = /^(date-time|time|date|duration|email|hostname|ipv4|ipv6|uuid)$/;
const MAX_DEPTH = 10;

/** Returns the reason that strict mode would reject the JSON schema `root`, if any. */
export function findStrictModeViolation(root): string | undefined {
  if (root?.type !== "object" || root.anyOf) return "the root must be an object";
  const definitions = Object.values({ ...root.definitions, ...root.$defs });
  return [root, ...definitions].map((schema) => findSchemaViolation(schema, 1)).find(Boolean);
}

function findSchemaViolation(schema, depth: number): string | undefined {
  const keyword = UNSUPPORTED_KEYWORDS.find((name) => name in schema);
  if (keyword) return `'${keyword}' is not permitted`;
  if (!schema.type && !schema.anyOf && !schema.$ref) return "every schema must have a 'type' key";
  if (schema.$ref && Object.keys(schema).length > 1) return "$ref cannot have other keywords";
  if (schema.format && !FORMATS.test(schema.format)) return `'${schema.format}' is not a valid format`;
  if (/\(\?<?[=!]/.test(schema.pattern ?? "")) return "regex lookaround is not supported";
  if (schema.type === "array" && !schema.items) return "an array must have 'items'";
  if (schema.enum?.length === 0) return "an enum must have a value";
  if (schema.enum?.length > 1000) return "too many enum values";
  const properties = schema.properties ?? {};
  const isObject = [schema.type].flat().includes("object");
  if (isObject) {
    if (depth > MAX_DEPTH) return `more than ${MAX_DEPTH} levels of nesting`;
    if (schema.additionalProperties !== false) return "'additionalProperties' must be supplied and be false";
    const optional = Object.keys(properties).find((key) => !schema.required?.includes(key));
    if (optional) return `'required' must include every property. Missing '${optional}'`;
  }
  const children = [...Object.values(properties), ...(schema.anyOf ?? []), ...(schema.items ? [schema.items] : [])];
  return children.map((child) => findSchemaViolation(child, depth + Number(isObject))).find(Boolean);
}

/** Fills the missing parts of `value` with minimal valid values. Existing parts are kept, even if invalid. */
export function fillDefaults(schema, value?: any, root = schema): any {
  if (!schema || value === null) return value;
  if (schema.$ref) {
    const target = schema.$ref
      .split("/")
      .slice(1)
      .reduce((node, key) => node[key], root);
    return fillDefaults(target, value, root);
  }
  if (schema.anyOf)
    return fillDefaults(schema.anyOf.find((branch) => matchesBranch(branch, value)) ?? schema.anyOf[0], value, root);
  const types = [schema.type].flat();
  if (value === undefined && types.includes("null")) return null;
  if (types.includes("object") && (value === undefined || typeof value === "object")) {
    const entries = Object.entries(schema.properties ?? {})
      .filter(([key]) => schema.required?.includes(key))
      .map(([key, child]) => [key, fillDefaults(child, value?.[key], root)]);
    return { ...value, ...Object.fromEntries(entries) };
  }
  if (types.includes("array") && (value === undefined || Array.isArray(value))) {
    return (value ?? Array.from({ length: schema.minItems ?? 0 })).map((item) =>
      fillDefaults(schema.items, item, root),
    );
  }
  return value ?? schema.const ?? schema.enum?.[0] ?? getMinimalValue(types[0], schema);
}

function getMinimalValue(type: string, { minLength = 0, minimum = 0, exclusiveMinimum = -1 }) {
  if (type === "string") return "x".repeat(minLength);
  return type === "boolean" ? false : Math.max(0, minimum, exclusiveMinimum + 1);
}

function matchesBranch(branch, value): boolean {
  if (value === undefined || branch.type === "null") return value === undefined && branch.type === "null";
  const properties = Object.entries<any>(branch.properties ?? {});
  return properties.every(([key, child]) => !("const" in child && key in value) || child.const === value[key]);
}
