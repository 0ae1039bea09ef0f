import { generateKeyPairSync, randomBytes } from "node:crypto";
import { GitStorage } from "./git/storage.ts";
import { serializeAccount, serializeRepo } from "./json/repos.ts";
import { RateLimiter } from "./rate-limiter.ts";
import { formatTimestamp } from "./timestamp.ts";
import { WebhookSender } from "./webhooks.ts";

const DEFAULT_PERMISSIONS = {
  issues: "write",
  pull_requests: "write",
  contents: "write",
  metadata: "read",
  checks: "read",
  actions: "read",
  statuses: "read",
  members: "read",
};
const DEFAULT_EVENTS = [
  ...["issues", "issue_comment", "pull_request", "pull_request_review", "pull_request_review_comment"],
  ...["check_run", "check_suite", "workflow_run", "status", "push", "repository"],
];
const ALWAYS_DELIVERED_EVENTS = ["installation", "installation_repositories"];

// Shared by every fake in the process, because generating an RSA key takes longer than the rest of startup.
let keyPair: { publicKey: string; privateKey: string };

/** The state of one fake GitHub. A record's `kind` is its GraphQL type, and its fields use GraphQL's names. */
export class GitHubState {
  url = "";
  clockOffsetMs = 0;
  /** A GraphQL query that can return more nodes than this times out. */
  maxQueryNodeCount = Infinity;
  readonly accounts = new Map<string, any>();
  /** Keyed by lowercase full name, including former names. */
  readonly repoNames = new Map<string, any>();
  readonly repos = new Map<number, any>();
  readonly installations = new Map<number, any>();
  readonly nodes = new Map<string, any>();
  readonly tokens = new Map<string, any>();
  /** Job logs by the key of their short-lived download URL. */
  readonly downloads = new Map<string, any>();
  readonly writes: any[] = [];
  readonly gitStorage = new GitStorage();
  readonly app: any;
  readonly hooks: WebhookSender;
  readonly rateLimiter: RateLimiter;
  isRecording: boolean;
  #lastId = 1_000_000;

  constructor({ owner = "acme", permissions = DEFAULT_PERMISSIONS, events = DEFAULT_EVENTS, ...options }: any) {
    keyPair ??= generateKeyPairSync("rsa", {
      modulusLength: 2048,
      publicKeyEncoding: { type: "spki", format: "pem" },
      privateKeyEncoding: { type: "pkcs1", format: "pem" },
    });
    for (const login of ["admin", "maintainer", "triager", "outsider"]) this.getAccount(login);
    this.app = this.createNode("App", {
      ...keyPair,
      slug: "claw",
      name: "Claw",
      login: this.getAccount("claw[bot]").login,
      clientId: "Iv23liFakeApp",
      webhookSecret: randomBytes(20).toString("hex"),
      owner: this.getAccount(owner, "Organization"),
      permissions: { ...permissions },
      events: [...events],
    });
    this.isRecording = options.record ?? true;
    this.hooks = new WebhookSender(this, options.hookUrl);
    this.rateLimiter = new RateLimiter(this, options.limits);
  }

  getTimeMs() {
    return Date.now() + this.clockOffsetMs;
  }

  getTimestamp() {
    return formatTimestamp(this.getTimeMs());
  }

  createNode(kind: string, fields: object): any {
    const id = ++this.#lastId;
    const nodeId = `${kind.replace(/[a-z]/g, "")}_kwDO${id.toString(36)}`;
    const createdAt = (fields as any).createdAt ?? this.getTimestamp();
    const record = { kind, id, nodeId, updatedAt: createdAt, ...fields, createdAt };
    this.nodes.set(nodeId, record);
    return record;
  }

  /** Returns the account for `login`, creating it on first use. */
  getAccount(login: string, kind = login.endsWith("[bot]") ? "Bot" : "User") {
    const key = login.toLowerCase();
    if (!this.accounts.has(key)) this.accounts.set(key, this.createNode(kind, { login, github: this }));
    return this.accounts.get(key);
  }

  findRepo(fullName: string) {
    return this.repoNames.get(fullName.toLowerCase());
  }

  logWrite(actor, action: string, repo, detail: object = {}) {
    if (this.isRecording)
      this.writes.push({ by: actor.user.login, action, repo: repo.fullName, at: this.getTimeMs(), ...detail });
  }

  /** Sends a webhook if the App is installed on `repo` and subscribed to `event`. */
  emitEvent(actor, event: string, repo, buildPayload: () => object) {
    if (!this.hooks.url || !repo.installation) return;
    if (!this.app.events.includes(event) && !ALWAYS_DELIVERED_EVENTS.includes(event)) return;
    this.hooks.send(event, {
      repository: serializeRepo(repo),
      installation: { id: repo.installation.id, node_id: repo.installation.nodeId },
      sender: serializeAccount(actor.user),
      ...buildPayload(),
    });
  }
}
