// The dashboard's routes and access control. Every page is read-only: approvals come only from a comment or Telegram.
import { type Context, Hono } from "hono";
import { secureHeaders } from "hono/secure-headers";
import type { Logger } from "pino";
import { z } from "zod";
import type { Ledger } from "../../approvals/ledger.ts";
import { type PageLinks, PROPOSAL_PAGE_PATH } from "../../approvals/page-links.ts";
import { assetRoutes } from "./assets.ts";
import { listFilterSchema } from "./filter.ts";
import * as messages from "./messages.ts";
import { buildLedgerPage } from "./pages/ledger.ts";
import { buildProposalListPage, buildRunListPage, type RunListDependencies } from "./pages/lists.ts";
import { buildOverviewPage, type OverviewDependencies } from "./pages/overview.ts";
import { buildProposalPage, buildPublicProposalPage } from "./pages/proposal.ts";
import { buildArtifactPage, buildRunPage } from "./pages/run.ts";
import { buildStatisticsPage } from "./pages/statistics.ts";
import { createSignInRoutes } from "./sign-in.ts";
import { buildMessagePage, type Page, renderOperatorLayout, renderPublicLayout } from "./views/layout.ts";

export interface DashboardDependencies extends OverviewDependencies, RunListDependencies {
  ledger: Ledger;
  pageLinks: PageLinks | undefined;
  log: Logger;
}

const NONE = ["'none'"];
const SELF = ["'self'"];

const securityHeaders = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: NONE,
    styleSrc: SELF,
    scriptSrc: SELF,
    connectSrc: SELF,
    imgSrc: SELF,
    formAction: SELF,
    baseUri: NONE,
    frameAncestors: NONE,
  },
  // A signed URL is a credential, so it must not leak in a Referer header.
  referrerPolicy: "same-origin",
  xFrameOptions: "DENY",
  // HSTS is left to the proxy that terminates TLS.
  strictTransportSecurity: false,
});

const NOT_FOUND_PAGE = buildMessagePage(messages.NOT_FOUND);
const EXPIRED_LINK_PAGE = buildMessagePage(messages.LINK_EXPIRED);

const entryIdSchema = z
  .string()
  .regex(/^\d{1,15}-\d{1,15}$/)
  .optional()
  .catch(undefined);

export function createDashboard(dependencies: DashboardDependencies, password: string | undefined): Hono {
  const app = new Hono()
    .use(securityHeaders)
    .route("/", assetRoutes)
    .use(async (c, next) => {
      c.header("cache-control", "no-store");
      c.header("x-robots-tag", "noindex");
      await next();
    })
    .get(`${PROPOSAL_PAGE_PATH}/:id/:signature?`, async (c) => {
      const proposal = await dependencies.proposals.get(c.req.param("id"));
      const signatureStatus =
        proposal && dependencies.pageLinks?.verifySignature(proposal, c.req.param("signature") ?? "", Date.now());
      // A link stops working when the App is removed from the repository.
      const repo = proposal && signatureStatus === "good" && (await dependencies.github.getRepo(proposal.repoId));
      if (repo) return c.html(renderPublicLayout(await buildPublicProposalPage(dependencies, proposal, repo.private)));
      return signatureStatus === "expired"
        ? c.html(renderPublicLayout(EXPIRED_LINK_PAGE), 410)
        : c.html(renderPublicLayout(NOT_FOUND_PAGE), 404);
    });
  return password
    ? app.route("/", createSignInRoutes(dependencies, password)).route("/", createOperatorRoutes(dependencies))
    : app;
}

function createOperatorRoutes(dependencies: DashboardDependencies): Hono {
  const sendPage = (c: Context, page: Page | undefined) =>
    c.html(renderOperatorLayout(page ?? NOT_FOUND_PAGE), page ? 200 : 404);
  const parseFilter = (c: Context) => listFilterSchema.parse(c.req.query());
  return new Hono()
    .get("/", async (c) => sendPage(c, await buildOverviewPage(dependencies)))
    .get("/proposals", async (c) => sendPage(c, await buildProposalListPage(dependencies, parseFilter(c))))
    .get("/proposals/:id", async (c) => sendPage(c, await buildProposalPage(dependencies, c.req.param("id"))))
    .get("/runs", async (c) => sendPage(c, await buildRunListPage(dependencies, parseFilter(c))))
    .get("/runs/:id", async (c) => {
      const id = c.req.param("id").toLowerCase();
      const after = entryIdSchema.parse(c.req.query("after"));
      if (after && (await dependencies.runs.getJournal(id).read(after)).length === 0) return c.body(null, 204);
      return sendPage(
        c,
        await buildRunPage(dependencies, id, { after, before: entryIdSchema.parse(c.req.query("before")) }),
      );
    })
    .get("/runs/:id/:entry", async (c) =>
      sendPage(c, await buildArtifactPage(dependencies, c.req.param("id"), c.req.param("entry"))),
    )
    .get("/ledger", async (c) => sendPage(c, await buildLedgerPage(dependencies, parseFilter(c))))
    .get("/statistics", async (c) => sendPage(c, await buildStatisticsPage(dependencies)))
    .get("*", (c) => sendPage(c, undefined));
}
