import { canWrite } from "../access.ts";
import { parseOptionalText, requireFound, requireText, throwApiError, throwValidationError } from "../errors.ts";
import { serializeRelease } from "../json/git.ts";
import { updateRef } from "../model/refs.ts";
import { listRefNames, resolveCommit } from "../queries/refs.ts";
import { defineRepoRoute, paginateList, requireById } from "./route.ts";

const listPublishedReleases = (repo) => repo.releases.filter((release) => !release.isDraft);

/** Publishes `release`, and creates its tag if it does not exist. */
function publishRelease(actor, release) {
  const { repo, tagName, target } = release;
  const ref = `refs/tags/${tagName}`;
  if (!repo.git.refs.has(ref))
    updateRef(
      actor,
      repo,
      ref,
      resolveCommit(repo, target) ?? throwValidationError("Release", "target_commitish", "invalid"),
    );
  Object.assign(release, { isDraft: false, publishedAt: repo.github.getTimestamp() });
  repo.github.emitEvent(actor, "release", repo, () => ({ action: "published", release: serializeRelease(release) }));
}

export const releaseRoutes = [
  defineRepoRoute("GET /tags", "contents", (request) => {
    const { repo } = request;
    return paginateList(request, listRefNames(repo, "refs/tags/").reverse(), (name) => ({
      name,
      commit: { sha: repo.git.resolveCommit(`refs/tags/${name}`) },
    }));
  }),

  defineRepoRoute("GET /releases", "contents", (request) => {
    const { actor, repo } = request;
    return paginateList(
      request,
      (canWrite(actor, repo, "contents") ? repo.releases : listPublishedReleases(repo)).toReversed(),
      serializeRelease,
    );
  }),

  defineRepoRoute("GET /releases/latest", "contents", ({ repo }) =>
    serializeRelease(requireFound(listPublishedReleases(repo).findLast((release) => !release.isPrerelease))),
  ),
  defineRepoRoute("GET /releases/tags/{tag+}", "contents", ({ repo, params }) =>
    serializeRelease(requireFound(listPublishedReleases(repo).find(({ tagName }) => tagName === params.tag))),
  ),
  defineRepoRoute("GET /releases/{#id}", "contents", ({ repo, params }) =>
    serializeRelease(requireById(repo.releases, params.id)),
  ),

  defineRepoRoute("POST /releases", "contents", ({ github, actor, repo, body }) => {
    const tagName = requireText(body.tag_name, "Release", "tag_name");
    if (listPublishedReleases(repo).some((release) => release.tagName === tagName))
      throwValidationError("Release", "tag_name", "already_exists");
    const release = github.createNode("Release", {
      repo,
      tagName,
      target: body.target_commitish ?? repo.defaultBranch,
      name: body.name ?? null,
      description: parseOptionalText(body.body, "Release", "body", 125_000),
      isDraft: true,
      isPrerelease: body.prerelease ?? false,
      publishedAt: null,
      author: actor.user,
      assets: [],
    });
    if (!body.draft) publishRelease(actor, release);
    repo.releases.push(release);
    github.logWrite(actor, "release.created", repo, { tag: tagName });
    return serializeRelease(release);
  }),

  // GitHub serves this route on uploads.github.com.
  defineRepoRoute("POST /releases/{#id}/assets", "contents", ({ repo, params, query }) => {
    const release = requireById(repo.releases, params.id);
    if (repo.immutableReleases && !release.isDraft) throwApiError(422, "Cannot upload assets to an immutable release.");
    release.assets.push({ name: requireText(query.name, "ReleaseAsset", "name") });
    return release.assets.at(-1);
  }),

  defineRepoRoute("PATCH /releases/{#id}", "contents", ({ github, actor, repo, params, body }) => {
    const release = requireById(repo.releases, params.id);
    const {
      name = release.name,
      body: description = release.description,
      target_commitish: target = release.target,
      prerelease: isPrerelease = release.isPrerelease,
    } = body;
    Object.assign(release, { name, description, target, isPrerelease });
    if (release.isDraft && body.draft === false) publishRelease(actor, release);
    github.logWrite(actor, "release.edited", repo, { tag: release.tagName });
    return serializeRelease(release);
  }),
];
