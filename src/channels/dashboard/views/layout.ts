import { html } from "hono/html";
import { APPROVAL_SCRIPT_URL, ICON_URL, LIVE_SCRIPT_URL, STYLESHEET_URLS } from "../assets.ts";
import * as messages from "../messages.ts";
import { type Html, sanitizeText } from "./components.ts";

const SECTIONS = {
  Overview: "/",
  Proposals: "/proposals",
  Runs: "/runs",
  Ledger: "/ledger",
  Statistics: "/statistics",
};

export const LIST_REFRESH_INTERVAL_MS = 5000;

export interface Page {
  /** Plain text. */
  title: string;
  body: Html;
  section?: keyof typeof SECTIONS;
  /** If set, the browser reloads the `data-live` elements at this interval. */
  refreshMs?: number | undefined;
  hasApprovalScript?: boolean;
}

export const buildMessagePage = ({ title, text }: { title: string; text: string }): Page => ({
  title,
  body: html`<div class="card narrow"><h1>${title}</h1><p>${text}</p></div>`,
});

/** The layout for users who are not signed in. It has no navigation. */
export const renderPublicLayout = (page: Page): Html => renderDocument(page, undefined);

export function renderOperatorLayout(page: Page): Html {
  const links = Object.entries(SECTIONS).map(
    ([name, path]) => html`<a href="${path}" aria-current="${name === page.section ? "page" : "false"}">${name}</a>`,
  );
  return renderDocument(
    page,
    html`<nav>${links}</nav><form method="post" action="/sign-out"><button>Sign out</button></form>`,
  );
}

const renderDocument = (
  { title, body, refreshMs, hasApprovalScript }: Page,
  navigation: Html | undefined,
): Html => html`<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <title>${sanitizeText(title)} · Claw</title>
    <link rel="icon" href="${ICON_URL}">
    ${STYLESHEET_URLS.map((path) => html`<link rel="stylesheet" href="${path}">`)}
    ${refreshMs && html`<script type="module" src="${LIVE_SCRIPT_URL}"></script>`}
    ${hasApprovalScript && html`<script type="module" src="${APPROVAL_SCRIPT_URL}"></script>`}
  </head>
  <body>
    <header class="top-bar"><span class="brand"><img src="${ICON_URL}" alt="" width="24" height="24">Claw</span>${navigation}</header>
    <main data-refresh-ms="${refreshMs}">${refreshMs && html`<p id="stale" class="banner danger" role="alert" hidden>${messages.STALE_PAGE}</p>`}${body}</main>
  </body>
</html>`;
