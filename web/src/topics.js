// The Topics page: the tree, and beside it the topic that is picked.
import { call, ignoreUnreachable, poll } from "./api.js";
import { element, h, render } from "./dom.js";
import { clock, plural } from "./format.js";
import { pulse } from "./pulse.js";
import { showTopic } from "./topic_detail.js";
import { TopicTree } from "./topic_tree.js";
import { address, card, empty, notice, placeholder } from "./widgets.js";

/**
 * @typedef {{since: string, time: string, topics: number, sampling: boolean, forgotten: number,
 *   root: import("./topic_tree.js").Parent}} Listing
 */

/** @param {Listing} listing */
function samplingNotice({ sampling, forgotten }) {
  return h("div", { role: "status" }, sampling && notice("warn", h("strong", {}, "Sampling. "),
    forgotten > 0 ? "There are too many topics to keep, so the quietest are left out. "
      : "There is more than this page can show, so it skips some messages. ",
    "Rates here may be too low. Subscribers and rules still get every message."));
}

function firstMessageHint() {
  const port = pulse.history.at(-1)?.mqtt.split(":").at(-1) ?? "1883";
  return empty(h("p", {}, "No message has come yet. Topics appear as clients publish, for example with:"),
    h("pre", {}, `weir pub -p ${port} -t plant/oven -m '{"temp": 72}'`));
}

/** @type {import("./main.js").Page} */
export function openTopics(root, signal) {
  const refreshNow = () => void refresh().catch(ignoreUnreachable);
  const tree = new TopicTree({
    onSelect: (topic) => (location.hash = address("topics", { topic })),
    onOpen: refreshNow,
  });
  const search = element("input", {
    type: "search", placeholder: "Find a topic", "aria-label": "Find a topic", maxlength: 1024, oninput: refreshNow,
  });
  const list = element("div", { class: "list" });
  const detail = element("div", { class: "detail" });
  let showing = new AbortController();
  let asked = 0;
  let scope = "";
  root.classList.add("split");
  root.append(list, detail);
  signal.addEventListener("abort", () => showing.abort());

  async function refresh() {
    const [text, turn] = [search.value.trim(), ++asked];
    /** @type {Listing} */
    const listing = await call(`topics?${text ? `search=${encodeURIComponent(text)}` : tree.query()}`);
    if (turn !== asked) return;
    const top = listing.root.children ?? [];
    tree.show(listing.root, Date.parse(listing.time));
    render(list, card("Topics", search, samplingNotice(listing), tree.element,
      text ? top.length === 0 && empty("No topic contains that.")
        : top.every(({ path }) => path.startsWith("$")) && firstMessageHint(),
      h("p.footnote", {},
        `${plural(listing.topics, "topic")}, retained or heard since ${clock(Date.parse(listing.since))}. ${scope}`)));
  }

  poll(signal, 1000, refresh);
  call("cluster").then(({ clustered, node }) => {
    if (clustered) scope = `Messages from other nodes are here only if something on ${node} wants them.`;
  }, ignoreUnreachable);
  return (parameters) => {
    const topic = parameters.get("topic");
    showing.abort();
    showing = new AbortController();
    root.classList.toggle("picked", topic !== null);
    tree.select(topic);
    if (topic !== null) showTopic(detail, topic, showing.signal);
    else render(detail, placeholder("Pick a topic to see its fields, chart them, or start a rule from one."));
  };
}
