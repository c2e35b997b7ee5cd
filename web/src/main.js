// The frame: navigation, the theme, signing in, and which page is open.
import { call, connection, hasToken, ignoreUnreachable, poll, setToken } from "./api.js";
import { openCluster } from "./cluster.js";
import { element, h, render } from "./dom.js";
import { plural } from "./format.js";
import { openOverview } from "./overview.js";
import { listAlarms, pulse, takePulse } from "./pulse.js";
import { openRules } from "./rules.js";
import { openTopics } from "./topics.js";
import { address, badge, button, notice } from "./widgets.js";

/**
 * Fills `root` until `signal` is aborted. What it returns is told the address's parameters, and each change of them.
 * @typedef {(root: HTMLElement, signal: AbortSignal) => ((parameters: URLSearchParams) => void) | void} Page
 */

/** @type {Map<string, [title: string, open: Page]>} */
const PAGES = new Map([
  ["overview", ["Overview", openOverview]],
  ["topics", ["Topics", openTopics]],
  ["rules", ["Rules", openRules]],
  ["cluster", ["Cluster", openCluster]],
]);
const THEME = "weir.theme";

const [bar, banner, main] = ["bar", "banner", "page"].map((id) => /** @type {HTMLElement} */ (
  document.getElementById(id)));
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

/** @type {{name: string, ending: AbortController, navigate: ReturnType<Page>} | undefined} */
let current;

function isDark() {
  return (localStorage.getItem(THEME) ?? (prefersDark.matches ? "dark" : "light")) === "dark";
}

function switchTheme() {
  const dark = !isDark();
  if (dark === prefersDark.matches) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, dark ? "dark" : "light");
  drawFrame();
}

function drawFrame() {
  const { status } = connection;
  const raised = status === "locked" ? 0 : (pulse.alarms?.raised ?? 0);
  const page = PAGES.get(current?.name ?? "")?.[0] ?? "Sign in";
  document.title = `${raised > 0 ? `(${raised}) ` : ""}${page} · Weir`;
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
  document.body.dataset.status = status;
  render(bar,
    h("a.brand", { href: address("overview") }, h("img", { src: "icon.svg", alt: "" }), "Weir"),
    status !== "locked" && h("nav", { "aria-label": "Pages" }, [...PAGES].map(([name, [title]]) =>
      h("a", { href: address(name), "aria-current": name === current?.name ? "page" : undefined }, title))),
    h("div.tools", {},
      raised > 0 && h("a", { href: address("overview") }, badge("bad", plural(raised, "alarm"))),
      status === "live" && h("span.minor", {}, badge("good", "Live")),
      button(isDark() ? "Light" : "Dark", switchTheme, { key: "theme", class: "quiet", title: "Switch the theme" }),
      status !== "locked" && button("Sign out", () => setToken(null), { class: "quiet" })));
  render(banner,
    status === "lost" && notice("warn", h("strong", {}, "The server cannot be reached. "),
      "Trying again; what is shown is out of date."),
    status === "live" && pulse.history.at(-1)?.store_full && notice("bad", h("strong", {}, "The store is full. "),
      "Messages that must be kept are being refused."));
}

/** @type {Page} */
function openSignIn(root) {
  const input = element("input", { id: "token", type: "password", autocomplete: "current-password", required: true });
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    setToken(input.value.replace(/^.*#token=/, ""));
    takePulse().catch(ignoreUnreachable);
  };
  render(root, h("form.card.sign-in", { onsubmit },
    h("h1", {}, "Sign in"),
    hasToken() && h("div", { role: "alert" }, notice("bad", "The server refused that token.")),
    h("p", {}, "On the server, run ", h("code", {}, "weir console --data FOLDER"),
      " with its data folder. Open the address that it prints, or paste it here."),
    h("label", { for: "token" }, "Address or token"), input, h("button.primary", {}, "Sign in")));
  input.focus();
}

function route() {
  const given = /^#token=(.+)/.exec(location.hash);
  if (given) {
    history.replaceState(null, "", address("overview"));
    setToken(given[1]);
  }
  const [, asked = "", query] = /^#\/(\w*)\??(.*)/.exec(location.hash) ?? [];
  const name = connection.status === "locked" ? "sign-in" : PAGES.has(asked) ? asked : "overview";
  if (name !== current?.name) {
    current?.ending.abort();
    const [title, open] = PAGES.get(name) ?? ["", openSignIn];
    const ending = new AbortController();
    const root = element("div", { class: `${name}-page` });
    render(main, title && h("h1.unseen", {}, title), root);
    current = { name, ending, navigate: open(root, ending.signal) };
  }
  current.navigate?.(new URLSearchParams(query));
  drawFrame();
}

// The server notes topics only while someone asks, and they should be there when the Topics page is opened.
const askForTopics = () => call("topics");

connection.onchange = () => {
  if ((connection.status === "locked") === (current?.name === "sign-in")) drawFrame();
  else route();
  if (connection.status === "live") askForTopics().catch(ignoreUnreachable);
};
addEventListener("hashchange", route);
prefersDark.addEventListener("change", drawFrame);
pulse.changes.addEventListener("change", drawFrame);
if (!hasToken() && !location.hash.startsWith("#token=")) connection.status = "locked";
route();

const forever = new AbortController().signal;
/** @param {() => Promise<unknown>} work */
const whenSignedIn = (work) => async () => connection.status !== "locked" && work();
poll(forever, 1000, whenSignedIn(takePulse));
poll(forever, 1000, whenSignedIn(listAlarms));
poll(forever, 30_000, whenSignedIn(askForTopics));
