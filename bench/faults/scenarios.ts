// Simulated users for the chaos test. They observe only GitHub and Telegram, and send each command once.
import { setTimeout as sleep } from "node:timers/promises";
import { fenceShellScript } from "../../fakes/sample-project.ts";

/** Each function drives a scenario after its first command, and returns the expected final state of its run. */
const OUTCOMES = {
  async "approved by comment"(scenario: Scenario) {
    await scenario.approveByComment(await scenario.waitForProposal());
    return "done";
  },
  async "approved in Telegram"(scenario: Scenario) {
    await scenario.approveInTelegram(await scenario.waitForProposal());
    return "done";
  },
  async "approved in both"(scenario: Scenario) {
    const id = await scenario.waitForProposal();
    await scenario.approveInTelegram(id);
    await scenario.approveByComment(id);
    return "done";
  },
  async rejected(scenario: Scenario) {
    const id = await scenario.waitForProposal();
    await scenario.postComment(`/claw reject ${id}`);
    await scenario.waitForComment("was rejected");
    await scenario.postComment(`/claw approve ${id}`);
    await scenario.waitForComment(/^Proposal \S+ was rejected/);
    return "done";
  },
  async "stopped while running"(scenario: Scenario) {
    await scenario.waitUntil("a status comment", () => scenario.listStatusComments().length > 0);
    await scenario.postComment("/claw stop");
    return "stopped";
  },
  async "stopped, resumed and approved"(scenario: Scenario) {
    const firstId = await scenario.waitForProposal();
    await scenario.postComment("/claw stop");
    await scenario.waitForComment("Its run was stopped.");
    await scenario.postComment(`/claw approve ${firstId}`);
    await scenario.waitForComment(/^Proposal \S+ has ended/);
    await scenario.postComment("/claw resume");
    await scenario.approveByComment(await scenario.waitForProposal(1));
    return "done";
  },
  async "approved without write access"(scenario: Scenario) {
    await scenario.postComment(`/claw approve ${await scenario.waitForProposal()}`, "triager");
    await scenario.waitForComment("needs write access");
    return "waiting";
  },
  async "approval edited or deleted, then approved"(scenario: Scenario) {
    await scenario.postWithdrawnApproval(await scenario.waitForProposal());
    await scenario.approveByComment(await scenario.waitForProposal(1));
    return "done";
  },
  async "approved after a lost reject"(scenario: Scenario) {
    const id = await scenario.waitForProposal();
    await scenario.postLostComment(`/claw reject ${id}`);
    await scenario.postComment(`/claw approve ${id}`);
    await scenario.waitForComment("was rejected");
    return "done";
  },
  async "approved by a login that changes owner"(scenario: Scenario) {
    await scenario.postApprovalAndReleaseLogin(await scenario.waitForProposal());
    await scenario.waitForComment(/needs write access|no longer has write access/);
    return "waiting";
  },
  async "stopped between a close and its record"(scenario: Scenario) {
    const id = await scenario.waitForProposal();
    const wasStopped = scenario.stopAfterNextClose();
    await scenario.approveByComment(id);
    await scenario.waitUntil("a close", () => wasStopped() || scenario.listBotComments().join().includes("· done ·"));
    if (!wasStopped()) return "done";
    const countClosedItems = () =>
      scenario.items.filter((number) => scenario.repo.getIssue(number).state === "closed").length;
    await scenario.waitUntil("the record of each close", () =>
      scenario.listStatusComments()[0].includes(`has ended, with ${countClosedItems()} of 2 actions done`),
    );
    return "stopped";
  },
};

export type WorkflowName = "triage" | "fix";
export type Outcome = keyof typeof OUTCOMES;
export const ALL_OUTCOMES = Object.keys(OUTCOMES) as Outcome[];
/** The only outcome that applies part of a proposal. It needs the workflow `triage`. */
export const INTERRUPTED_CLOSE: Outcome = "stopped between a close and its record";

const CLUSTER_SIZE = 3;

export class Scenario {
  readonly workflow: WorkflowName;
  readonly outcome: Outcome;
  readonly repoName: string;
  /** The first is the thread of the command. */
  readonly items: number[];
  /** The time of a maintainer's first approval of a pending proposal. */
  approvedAt = Infinity;
  /** The awaited condition, or undefined once the scenario has finished. */
  waitingFor: string | undefined = "its start";
  /** The expected final state of the run. */
  expectedState: string | undefined;
  readonly #environment;
  readonly #signal: AbortSignal;

  constructor(environment, repoName: string, workflow: WorkflowName, outcome: Outcome, signal: AbortSignal) {
    this.#environment = environment;
    this.#signal = signal;
    this.repoName = repoName;
    this.workflow = workflow;
    this.outcome = outcome;
    const firstNumber =
      Math.max(0, ...[...this.repo.listIssues(), ...this.repo.listPullRequests()].map(({ number }) => number)) + 1;
    this.items = Array.from({ length: workflow === "fix" ? 1 : CLUSTER_SIZE }, (_, index) => firstNumber + index);
    this.repo.seedItems(
      this.items.map((number) => ({ number, title: `Fault ${firstNumber}`, body: "It breaks.", author: "outsider" })),
    );
  }

  get repo() {
    return this.#environment.github.getRepo(this.repoName);
  }

  get name() {
    return `${this.repoName}#${this.items[0]} (${this.workflow}, ${this.outcome})`;
  }

  /** The file that a fix adds. The fix appends to it, so a step that runs twice is detectable. */
  get filePath() {
    return `notes/${this.items[0]}.txt`;
  }

  async run() {
    const script = `mkdir -p notes; sleep 0.2; echo fixed >> ${this.filePath}`;
    try {
      await this.postComment(
        this.workflow === "fix" ? `/claw fix\n${fenceShellScript(script)}` : `/claw triage #${this.items.join(" #")}`,
      );
      this.expectedState = await OUTCOMES[this.outcome](this);
      await this.waitForComment(`· ${this.expectedState} ·`);
      this.waitingFor = undefined;
    } catch (error) {
      if (error !== this.#signal.reason) throw error;
    }
  }

  listBotComments(number = this.items[0]): string[] {
    const { login } = this.#environment.github.app;
    return this.repo.listComments(number).flatMap(({ user, body }) => (user.login === login ? [body] : []));
  }

  listStatusComments = () => this.listBotComments().filter((body) => /^.* · \w+ · `r\w+`$/m.test(body));

  postComment(body: string, login = "maintainer") {
    return this.#environment.github.actAs(login).createComment(this.repoName, this.items[0], body);
  }

  postLostComment(body: string) {
    this.#environment.github.hooks.loseDelivery(({ payload }) => payload.comment?.body === body);
    return this.postComment(body);
  }

  /** Posts an approval, and edits or deletes it before Claw can receive its webhook. */
  async postWithdrawnApproval(id: string) {
    const comment = await this.postComment(`/claw approve ${id}`);
    const { editComment, deleteComment } = this.#environment.github.actAs("maintainer");
    await (comment.id % 2
      ? editComment(this.repoName, comment.id, "Not yet")
      : deleteComment(this.repoName, comment.id));
  }

  /** Posts an approval, and gives its author's login and role to another account before Claw can receive its webhook. */
  async postApprovalAndReleaseLogin(id: string) {
    const login = `user-${id}`;
    this.repo.setRole(login, "write");
    await this.postComment(`/claw approve ${id}`, login);
    this.#environment.github.releaseLogin(login);
    this.repo.setRole(login, "write");
  }

  /** Makes the next close take effect but fail, and posts `/claw stop` at that moment. Returns whether that has happened. */
  stopAfterNextClose(): () => boolean {
    let isStopped = false;
    const after = async () => {
      await this.postComment("/claw stop");
      isStopped = true;
    };
    const path = new RegExp(`/${this.repoName}/issues/(${this.items.join("|")})$`);
    this.#environment.github.injectFault({ method: "PATCH", path, after, failAfter: true });
    return () => isStopped;
  }

  async waitUntil<T>(description: string, probe: () => T): Promise<T> {
    this.waitingFor = description;
    for (; ; await sleep(250)) {
      const value = probe();
      if (value) return value;
      this.#signal.throwIfAborted();
    }
  }

  waitForComment(pattern: string | RegExp) {
    return this.waitUntil(`"${pattern}"`, () => this.listBotComments().some((body) => body.search(pattern) >= 0));
  }

  waitForProposal(index = 0): Promise<string> {
    const listProposalIds = () =>
      this.listBotComments().flatMap((body) => /^\/claw approve (\w+)$/m.exec(body)?.[1] ?? []);
    return this.waitUntil(`proposal ${index + 1}`, () => listProposalIds()[index]);
  }

  async approveByComment(id: string) {
    this.approvedAt = Math.min(this.approvedAt, Date.now());
    await this.postComment(`/claw approve ${id}`);
  }

  async approveInTelegram(id: string) {
    const { telegram } = this.#environment;
    const listButtons = () => telegram.listMessages("maintainer").flatMap(({ buttons }) => buttons);
    const button = await this.waitUntil("a card in Telegram", () =>
      listButtons().find(({ callback_data }) => callback_data.startsWith(`approve:${id}`)),
    );
    this.approvedAt = Math.min(this.approvedAt, Date.now());
    telegram.actAs("maintainer").press(button.callback_data);
  }
}
