// Polls the current page, replaces the `data-live` elements that changed, and appends new timeline entries.
const REQUEST_TIMEOUT_MS = 10_000;

const timeline = document.querySelector("#timeline");
const staleNotice = document.querySelector("#stale");
const listLiveElements = (page) => [...page.querySelectorAll("[data-live]")];
// The server's last HTML per element. Unchanged elements are kept, which preserves their open and scroll state.
const renderedHtml = new Map(listLiveElements(document).map((element) => [element.id, element.innerHTML]));
let refreshMs = Number(document.querySelector("main").dataset.refreshMs);

async function refreshPage() {
  const url = new URL(location.href);
  const lastEntryId = timeline?.lastElementChild?.dataset.id;
  if (lastEntryId) url.searchParams.set("after", lastEntryId);
  const response = await fetch(url, { signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
  // The session or the signed link has expired.
  if ([401, 410].includes(response.status)) return location.reload();
  if (!response.ok) throw new Error(`The server responded with status ${response.status}.`);
  if (response.status === 204) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const element of listLiveElements(page)) {
    if (renderedHtml.get(element.id) === element.innerHTML) continue;
    renderedHtml.set(element.id, element.innerHTML);
    document.getElementById(element.id).replaceWith(element);
  }
  timeline?.append(...page.querySelector("#timeline").children);
  refreshMs = Number(page.querySelector("main").dataset.refreshMs);
}

while (refreshMs) {
  await new Promise((resolve) => setTimeout(resolve, refreshMs));
  if (document.hidden) continue;
  const [{ status }] = await Promise.allSettled([refreshPage()]);
  staleNotice.hidden = status === "fulfilled";
}
