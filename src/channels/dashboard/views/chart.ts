import { html } from "hono/html";
import { formatUtcDay } from "../../../engine/usage-store.ts";
import { sumValues } from "../../../lib/numbers.ts";
import { DAY_MS } from "../../../lib/time.ts";
import type { Html } from "./components.ts";

const CHART_HEIGHT = 100;
const BAR_PITCH = 10;
const CHART_DAY_COUNT = 30;
export const CHART_CAPTION = `Last ${CHART_DAY_COUNT} days`;

export const formatCompact = new Intl.NumberFormat("en-US", { notation: "compact", maximumFractionDigits: 1 }).format;

/** Returns the UTC dates that a chart covers, oldest first. */
export const listChartDays = (): string[] =>
  Array.from({ length: CHART_DAY_COUNT }, (_, index) =>
    formatUtcDay(Date.now() - (CHART_DAY_COUNT - 1 - index) * DAY_MS),
  );

export interface Series {
  /** Also the CSS class that sets the series' color. */
  name: string;
  /** One value per day. */
  values: number[];
  /** The figure above the bars. Defaults to the sum of `values`. */
  headline?: number;
}

const formatShortDate = (day = "") =>
  new Date(day).toLocaleDateString("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });

/** Renders each series' total above one stacked bar per day. The SVG stretches to any width, so it contains no text. */
export function renderBarChart(days: string[], series: Series[], formatValue: (value: number) => string): Html {
  const stacks = days.map((_, dayIndex) => series.map(({ name, values }) => ({ name, value: values[dayIndex] ?? 0 })));
  const peak = Math.max(...stacks.map((stack) => sumValues(stack.map(({ value }) => value))));
  const bars = stacks.map((stack, dayIndex) => {
    let top = CHART_HEIGHT;
    return stack
      .filter(({ value }) => value > 0)
      .map(({ name, value }) => {
        const height = (value / peak) * CHART_HEIGHT;
        top -= height;
        return html`<rect class="${name}" x="${dayIndex * BAR_PITCH + 1}" width="${BAR_PITCH - 2}" y="${top.toFixed(2)}" height="${height.toFixed(2)}"><title>${formatShortDate(days[dayIndex])}: ${formatValue(value)} ${name}</title></rect>`;
      });
  });
  const totals = series.map(
    ({ name, values, headline = sumValues(values) }) =>
      html`<div class="${name}"><dt>${name}</dt><dd>${formatValue(headline)}</dd></div>`,
  );
  return html`<figure class="card chart">
    <dl>${totals}</dl>
    <svg viewBox="0 0 ${days.length * BAR_PITCH} ${CHART_HEIGHT}" preserveAspectRatio="none" role="img" aria-label="One bar for each day">${bars}</svg>
    <figcaption><span>${formatShortDate(days[0])}</span><span>Daily peak: ${formatValue(peak)}</span><span>Today</span></figcaption>
  </figure>`;
}
