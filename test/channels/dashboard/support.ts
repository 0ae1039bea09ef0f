import { FIX, fenceShellScript, PROJECT } from "../../coding/support.ts";

export const PASSWORD = "correct horse battery";
export const PUBLIC_URL = "https://claw.example.com";
export const DASHBOARD_ENV = { CLAW_DASHBOARD_PASSWORD: PASSWORD, CLAW_PUBLIC_URL: PUBLIC_URL };

export const XSS_TITLE = `</title><img src=x onerror="document.title='owned'"><script>document.title='owned'</script>\u202e`;
const XSS_BODY = `[click](javascript:alert(1)) ![](https://example.com/pixel.png) \`${XSS_TITLE}\` ${"W".repeat(400)}`;

/** Two duplicates and a bug report, each with XSS payloads in its title and body. */
export const createXssProject = (env = {}) => ({
  files: PROJECT,
  issues: [1, 2, 3].map((number) => ({
    number,
    title: number < 3 ? XSS_TITLE : `add subtracts ${XSS_TITLE}`,
    body: XSS_BODY,
    author: "outsider",
  })),
  env: { ...DASHBOARD_ENV, ...env },
});

export const XSS_FIX_COMMAND = `/claw fix ${XSS_TITLE}\n\n${fenceShellScript(`${FIX}\ncat > '<b onclick=x>.js' <<'END'\nconst page = \`${XSS_TITLE}\`;\nEND`)}`;

export const postForm = (url: string, fields: Record<string, string>, headers = {}) =>
  fetch(url, { method: "POST", body: new URLSearchParams(fields), headers, redirect: "manual" });

/** Signs in, and returns a `fetch` wrapper that sends the session cookie. */
export async function signIn(claw) {
  const response = await postForm(`${claw.url}/sign-in`, { password: PASSWORD });
  const [cookie] = response.headers.get("set-cookie").split(";");
  const fetchPage = (path: string, options = {}) => fetch(`${claw.url}${path}`, { headers: { cookie }, ...options });
  return Object.assign(fetchPage, { cookie, text: async (path: string) => (await fetchPage(path)).text() });
}

/** The path of the signed link in a comment or a card. */
export const extractSignedPath = (text: string): string => /https:\/\/claw\.example\.com(\/p\/[\w/]+)/.exec(text)[1];
