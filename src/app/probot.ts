import type { Logger } from "pino";
import { Probot, ProbotOctokit } from "probot";
import type { WebhookDispatcher } from "../channels/github/delivery-recovery.ts";
import { type Delivery, type IntakeDependencies, storeEvent } from "../channels/github/intake.ts";
import type { Listener } from "../channels/github/listener.ts";
import {
  canonicalClosedListener,
  issueOpenedListener,
  itemChangedListener,
  itemReopenedListener,
} from "../channels/github/listeners/backlog.ts";
import { ciFailureListener } from "../channels/github/listeners/ci-failure.ts";
import {
  commentCommandListener,
  labelCommandListener,
  reviewCommandListener,
  reviewCommentCommandListener,
} from "../channels/github/listeners/commands.ts";
import { installationListener, repositorySyncTask } from "../channels/github/listeners/installation.ts";
import { objectionListener } from "../channels/github/listeners/objections.ts";
import {
  followUpListener,
  mergeCountListener,
  waitConditionListener,
} from "../channels/github/listeners/pull-requests.ts";
import { settingsValidationListener } from "../channels/github/listeners/settings-validation.ts";
import type { WebhookReceiver } from "../channels/github/webhook-routes.ts";
import type { Env } from "../config/env.ts";

export const WEBHOOK_PATH = "/api/github/webhooks";

type ProbotApp = (app: Pick<Probot, "on">) => void;

/**
 * Returns Claw's Probot application function. Each handler only stores its event, so that a delivery is durable when
 * it is acknowledged. A worker then calls the listener, with retries and with Claw's guarded GitHub client.
 */
export default function createProbotApp(dependencies: IntakeDependencies): ProbotApp {
  const enqueueFor =
    <Payload>(listener: Listener<Payload, never>) =>
    (context: Delivery) =>
      storeEvent(dependencies, listener, context);

  return (app) => {
    // Commands. An edited comment is not a command, because other users can edit a maintainer's comment.
    app.on("issue_comment.created", enqueueFor(commentCommandListener));
    app.on("pull_request_review.submitted", enqueueFor(reviewCommandListener));
    app.on("pull_request_review_comment.created", enqueueFor(reviewCommentCommandListener));
    app.on(["issues.labeled", "pull_request.labeled"], enqueueFor(labelCommandListener));

    // The backlog
    app.on("issues.opened", enqueueFor(issueOpenedListener));
    app.on(["issues", "pull_request", "issue_comment"], enqueueFor(itemChangedListener));
    app.on(["issues.closed", "pull_request.closed"], enqueueFor(canonicalClosedListener));
    app.on("issue_comment.created", enqueueFor(objectionListener));
    app.on(["issues.reopened", "pull_request.reopened"], enqueueFor(itemReopenedListener));

    // Pull requests and checks
    app.on(
      ["pull_request.opened", "pull_request.reopened", "pull_request.synchronize"],
      enqueueFor(settingsValidationListener),
    );
    app.on("pull_request.closed", enqueueFor(mergeCountListener));
    app.on("pull_request.closed", enqueueFor(followUpListener));
    app.on(["check_suite.completed", "status"], enqueueFor(ciFailureListener));
    app.on(
      [
        "check_suite.completed",
        "pull_request.closed",
        "pull_request.dequeued",
        "pull_request.edited",
        "pull_request.ready_for_review",
        "pull_request.synchronize",
        "pull_request_review",
        "pull_request_review_thread",
        "status",
      ],
      enqueueFor(waitConditionListener),
    );

    // Installations
    app.on(["installation", "installation_repositories", "repository"], enqueueFor(installationListener));
    app.on("installation", async ({ payload }) => {
      // A suspension may list no repositories, and then no event is stored for `installationListener`.
      if (!payload.repositories) await dependencies.jobs.enqueueTask(repositorySyncTask, "");
    });
  };
}

/** Every listener that `createProbotApp` stores events for. Workers look them up by name. */
export const LISTENERS = [
  canonicalClosedListener,
  ciFailureListener,
  commentCommandListener,
  followUpListener,
  installationListener,
  issueOpenedListener,
  itemChangedListener,
  itemReopenedListener,
  labelCommandListener,
  mergeCountListener,
  objectionListener,
  reviewCommandListener,
  reviewCommentCommandListener,
  settingsValidationListener,
  waitConditionListener,
];

/** The names that `probotApp` passes to `app.on`. Probot has no API that lists them. */
function listSubscribedEvents(probotApp: ProbotApp): Set<string> {
  const eventNames: string[] = [];
  probotApp({ on: (names) => void eventNames.push(...[names].flat()) });
  return new Set(eventNames);
}

/** Loads `probotApp` into a Probot instance, which verifies and dispatches both live and recovered deliveries. */
export async function loadProbotApp(
  probotApp: ProbotApp,
  env: Env,
  log: Logger,
): Promise<WebhookDispatcher & WebhookReceiver> {
  const probot = new Probot({
    // With the App's private key, Probot would create a client per delivery. No handler uses `context.octokit`, which
    // has no write guard and retries POST requests.
    githubToken: "unused",
    secret: env.WEBHOOK_SECRET,
    baseUrl: env.GITHUB_API_URL,
    log,
    Octokit: ProbotOctokit.defaults((options: object) => ({ ...options, throttle: { enabled: false } })),
  });
  await probot.load(probotApp);
  const eventNames = listSubscribedEvents(probotApp);
  return {
    verifySignature: (body, signature) => probot.webhooks.verify(body, signature),
    hasHandler: (event, action) => eventNames.has(event) || eventNames.has(`${event}.${action}`),
    // Each listener validates the payload with its own schema.
    dispatchDelivery: (delivery) => probot.webhooks.receive(delivery as Parameters<Probot["receive"]>[0]),
  };
}
