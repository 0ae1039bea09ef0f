import { html } from "hono/html";
import type { ServiceName, ServiceStatus } from "../../../storage/service-health.ts";
import {
  type Html,
  renderBadge,
  renderMetadata,
  renderRelativeTime,
  renderRows,
  renderSection,
  sanitizeText,
} from "./components.ts";

export const SERVICE_LABELS: Record<ServiceName, string> = {
  github: "GitHub",
  model: "Model",
  telegram: "Telegram",
};

export interface NamedStatus extends ServiceStatus {
  service: ServiceName;
}

function renderServiceRow({ service, state, lastError, lastErrorAt, lastSuccessAt }: NamedStatus): Html {
  const success = !!lastSuccessAt && html`last success ${renderRelativeTime(lastSuccessAt)}`;
  const error = !!lastErrorAt && html`last error ${renderRelativeTime(lastErrorAt)}: ${sanitizeText(lastError ?? "")}`;
  return html`<li><span class="title">${SERVICE_LABELS[service]}</span>${renderBadge(state)}${renderMetadata(success, error)}</li>`;
}

export const renderServiceHealth = (statuses: NamedStatus[]): Html =>
  renderSection("Services", renderRows(statuses.map(renderServiceRow), ""));
