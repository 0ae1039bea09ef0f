// The baseline: a minimal Probot app that stores nothing. Its write throttle is disabled, because that spaces writes
// seconds apart and would dominate every latency.
import { once } from "node:events";
import { createServer } from "node:http";
import { Probot, ProbotOctokit } from "probot";

const { APP_ID, PRIVATE_KEY, WEBHOOK_SECRET, GITHUB_API_URL, HOST, ITEMS_QUERY } = process.env;
const probot = new Probot({
  appId: APP_ID,
  privateKey: PRIVATE_KEY,
  secret: WEBHOOK_SECRET,
  baseUrl: GITHUB_API_URL,
  Octokit: ProbotOctokit.defaults((options) => ({ ...options, throttle: { enabled: false } })),
});

/** Sends the same requests as Claw, with the same concurrency. */
async function handleCommand(context) {
  const { octokit, payload } = context;
  if (context.isBot) return;
  const readRole = () =>
    octokit.rest.repos.getCollaboratorPermissionLevel(context.repo({ username: payload.sender.login }));
  await readRole();
  const reaction = octokit.rest.reactions.createForIssueComment(
    context.repo({ comment_id: payload.comment.id, content: "eyes" }),
  );
  if (payload.comment.body.startsWith("/claw approve")) {
    const duplicate = context.repo({ issue_number: payload.issue.number + 1 });
    await Promise.all([readRole(), octokit.graphql(ITEMS_QUERY, context.repo())]);
    await octokit.rest.issues.createComment({ ...duplicate, body: "This is a duplicate." });
    await octokit.rest.issues.update({ ...duplicate, state: "closed" });
  }
  await reaction;
}

probot.on("issue_comment.created", process.argv[2] === "nothing" ? () => {} : handleCommand);

const server = createServer(await probot.getNodeMiddleware());
await once(server.listen(0, HOST), "listening");
// The line that `spawnClaw` waits for.
console.error(JSON.stringify({ msg: "Claw is ready", url: `http://${HOST}:${server.address().port}` }));
