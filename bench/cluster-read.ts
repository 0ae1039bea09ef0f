import { launchClaw, REPO } from "../fakes/claw.ts";
import { readCluster } from "../src/workflows/triage/cluster/read.ts";

const FIRST_LINKED_NUMBER = 1000;

/** The number of requests that Clownfish's source code makes to read 10 issues and 10 pull requests. */
const CLOWNFISH_REQUEST_COUNT = 101;

/** Counts the requests to read a cluster of half issues and half pull requests, each with comments and one link. */
export default async function benchmarkClusterRead() {
  const issues = Array.from({ length: 200 }, (_, index) => [
    {
      number: index + 1,
      title: `Crash on save, report ${index}`,
      body: `See #${FIRST_LINKED_NUMBER + index}.`,
      createdAt: "2024-01-01T00:00:00Z",
      comments: Array.from({ length: 30 }, () => ({ body: "It happens here too." })),
      ...(index % 2 === 1 && { pull: { files: ["src/save.js", "test/save.js"] } }),
    },
    { number: FIRST_LINKED_NUMBER + index, title: `An earlier report, ${index}` },
  ]).flat();
  const claw = await launchClaw({ issues });
  try {
    const client = await claw.services.github.getClientByName(REPO);
    const figures = [];
    for (const size of [20, 200]) {
      await claw.waitUntilIdle();
      const initialRequestCount = claw.github.requests.length;
      const numbers = Array.from({ length: size }, (_, index) => index + 1);
      await readCluster(claw.services, client, numbers);
      const ours = claw.github.requests
        .slice(initialRequestCount)
        .filter(({ path }) => !path.startsWith("/app")).length;
      const baseline = 1 + ((CLOWNFISH_REQUEST_COUNT - 1) * size) / 20;
      figures.push({ name: `cluster-read-${size}`, ours, baseline, unit: "requests" });
    }
    return figures;
  } finally {
    await claw.close();
  }
}
