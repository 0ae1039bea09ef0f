import { STATUS_CODES } from "node:http";
import { requireFound, throwApiError } from "../errors.ts";
import { ApiResponse, defineRoute, formatLink, getPageSize } from "./route.ts";

const REDELIVERY_WINDOW_MS = 3 * 24 * 3_600_000;

const defineHookRoute = (pattern: string, handle: (request: any) => unknown) =>
  defineRoute(pattern.replace(" ", " /app/hook"), handle, { jwt: true });
const requireDelivery = ({ github, params }) =>
  requireFound<any>(github.hooks.deliveries.find(({ id }) => id === BigInt(params.id)));
const serializeHookConfig = ({ hooks }) => ({
  url: hooks.url ?? "",
  content_type: "json",
  insecure_ssl: "0",
  secret: "********",
});
const isSuccessful = ({ status }) => status >= 200 && status < 400;

function serializeDelivery(delivery) {
  const { id, guid, at, redelivery, status, event, action, payload } = delivery;
  const failure = status ? `Invalid HTTP Response: ${status}` : "failed to connect to host";
  return {
    id,
    guid,
    delivered_at: at,
    redelivery,
    duration: 0.01,
    status: isSuccessful(delivery) ? STATUS_CODES[status] : failure,
    status_code: status,
    event,
    action,
    installation_id: payload.installation?.id ?? null,
    repository_id: payload.repository?.id ?? null,
  };
}

/** Serializes bigints as JSON numbers: delivery ids exceed `Number.MAX_SAFE_INTEGER`. */
function createBigIntResponse(body: unknown, headers = {}) {
  const text = JSON.stringify(body, (_, value) => (typeof value === "bigint" ? `bigint:${value}` : value));
  return new ApiResponse(200, text.replace(/"id":"bigint:(\d+)"/g, '"id":$1'), {
    "content-type": "application/json; charset=utf-8",
    ...headers,
  });
}

export const deliveryRoutes = [
  defineHookRoute("GET /config", ({ github }) => serializeHookConfig(github)),

  defineHookRoute("PATCH /config", ({ github, body }) => {
    github.hooks.url = body.url ?? github.hooks.url;
    github.app.webhookSecret = body.secret ?? github.app.webhookSecret;
    return serializeHookConfig(github);
  }),

  defineHookRoute("GET /deliveries", ({ github, query, url }) => {
    const older = github.hooks.deliveries
      .filter(({ id, status }) => status !== null && (!query.cursor || id < BigInt(query.cursor.replace("v1_", ""))))
      .filter((delivery) => !query.status || isSuccessful(delivery) === (query.status === "success"))
      .reverse();
    const pageEntries = older.slice(0, getPageSize(query));
    const more =
      older.length > pageEntries.length
        ? { link: formatLink(url, "next", "cursor", `v1_${pageEntries.at(-1).id}`) }
        : {};
    return createBigIntResponse(pageEntries.map(serializeDelivery), more);
  }),

  defineHookRoute("GET /deliveries/{#id}", (request) => {
    const delivery = requireDelivery(request);
    const { headers = {}, payload, responseBody = null } = delivery;
    return createBigIntResponse({
      ...serializeDelivery(delivery),
      request: { headers, payload },
      response: { headers: {}, payload: responseBody },
    });
  }),

  defineHookRoute("POST /deliveries/{#id}/attempts", (request) => {
    const delivery = requireDelivery(request);
    if (request.github.getTimeMs() - Date.parse(delivery.at) > REDELIVERY_WINDOW_MS)
      throwApiError(422, "This delivery is too old to redeliver");
    request.github.hooks.redeliver(delivery);
    return new ApiResponse(202, {});
  }),
];
