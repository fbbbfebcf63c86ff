// Each function gives the content of the section that has its name. An empty section is hidden.
import { ban, inspect, lift, redrive, setSize } from "./controls.js";
import { h } from "./dom.js";
import { badge, bar, button, chart, heading, keyCode, more, rateCells, rows, table } from "./parts.js";
import {
  clockTime,
  count,
  duration,
  keyName,
  nodeName,
  percent,
  refusedShare,
  subjectName,
  visible,
} from "./words.js";

export { breakers } from "./breakers.js";

/**
 * @typedef {object} View
 * @property {Status} status
 * @property {import("./history.js").TrafficHistory} history
 * @property {(subject: Subject) => boolean} wanted whether it passes the filter
 */

const most = { limits: 12, policies: 30, keys: 6, orders: 20 };
const sources = { order: "set by order", adapt: "adapted", override: "override" };

/** @param {View} view */
export function overview({ status }) {
  const { store } = status;
  /** @type {(label: string, tone: string, figure: string, unit: string) => HTMLElement} */
  const tile = (label, tone, figure, unit) =>
    h("div", {}, h("dt", { class: tone }, label), h("dd", {}, figure, h("small", {}, unit)));
  const redis = store.error
    ? tile("Redis", "", "away", "")
    : tile("Redis", "", count(store.round_trip_ms), " ms");
  return [
    h(
      "dl",
      { class: "tiles" },
      tile("Allowed", "allowed", count(status.allowed_per_s), "/s"),
      tile("Refused", "refused", count(status.refused_per_s), `/s · ${percent(refusedShare(status))}`),
      tile("Nodes", "", store.whole_fleet ? count(status.nodes.length) : "?", ""),
      store.kind === "redis" ? redis : tile("Store", "", "memory", ""),
    ),
    chart("all", "Checks allowed and refused each second, across the fleet"),
  ];
}

/** @param {View} view */
export function limits({ status, history, wanted }) {
  const all = status.limits.filter(
    ({ name }) =>
      wanted({ name }) || status.refused_keys.some((key) => key.limit === name && wanted({ name, ...key })),
  );
  /** @param {Limit} limit */
  const isIdle = ({ name }) => Number(!history.has(`limit:${name}`));
  if (all.length > most.limits) all.sort((one, other) => isIdle(one) - isIdle(other));
  const rest = more(all.length, most.limits);
  return [...all.slice(0, most.limits).map(limitCard), rest && h("p", { class: "quiet" }, `Limits: ${rest}`)];
}

/** @param {Limit["signals"][number]} signal */
function signalReading({ name, value }) {
  if (name === "latency") return value === null ? "latency" : `latency, ${count(value * 1000)} ms unloaded`;
  return value === null
    ? `${name}, which is silent`
    : `${name}, now ${value >= 0 && value <= 1 ? percent(value) : count(value)}`;
}

/** @param {Limit} limit */
function limitCard(limit) {
  const { name, source } = limit;
  const per = limit.per.length > 0 ? ` per ${limit.per.join(" and ")}` : "";
  return h(
    "article",
    { class: "panel", "data-key": name, "aria-label": name },
    h(
      "div",
      { class: "line" },
      h("h2", { class: "clip" }, name),
      limit.shadow && badge("plain", "shadow"),
      source !== "rules" && badge(source === "order" ? "ordered" : "plain", sources[source]),
      h(
        "span",
        { class: "actions" },
        button("Inspect", name, () => inspect(limit)),
        button("Set", name, () => setSize(limit)),
      ),
    ),
    h(
      "p",
      { class: "legend" },
      h(
        "span",
        { class: limit.ceiling_per_s === null ? "clip" : "clip ceiling" },
        h("b", {}, limit.effective),
        per,
        limit.effective !== limit.configured && `, was ${limit.configured}`,
      ),
      h("span", { class: "allowed" }, h("b", {}, `${count(limit.allowed_per_s)}/s`), " allowed"),
      h(
        "span",
        { class: "refused" },
        h("b", {}, `${count(limit.refused_per_s)}/s`),
        limit.shadow ? " over" : " refused",
      ),
    ),
    limit.signals.length > 0 &&
      h("p", { class: "quiet" }, `Follows ${limit.signals.map(signalReading).join("; ")}`),
    chart(`limit:${name}`, `Units that ${name} allowed and refused each second`),
  );
}

/** @param {View} view */
export function keys({ status, wanted }) {
  const all = status.refused_keys.filter(({ limit, attributes }) => wanted({ name: limit, attributes }));
  const items = all.slice(0, most.keys).map(({ limit: name, attributes, exact, key, refusals }) => {
    const subject = { name, attributes, key };
    const limit = key && status.limits.find((one) => one.name === name);
    const banned = status.orders.some((order) => order.kind === "ban" && order.name === name && order.key === key);
    const controls = limit && [
      exact && button("Inspect", keyName(subject), () => inspect(limit, attributes)),
      banned
        ? badge("bad", "banned")
        : !limit.shadow && button("Ban", keyName(subject), () => ban(exact ? { name, attributes } : subject)),
    ];
    return h(
      "li",
      { class: "key", "data-key": JSON.stringify(subject) },
      h(
        "div",
        { class: "line" },
        keyCode(subject),
        h("span", { class: "quiet clip" }, name),
        h("b", { class: "end" }, count(refusals)),
      ),
      bar(refusals / all[0].refusals, "Refusals, against the most refused key", "bad"),
      h("span", { class: "actions" }, controls),
    );
  });
  return [heading("Most refused keys", "last minute"), rows(items, "No key has been refused.")];
}

/** @param {View} view */
export function orders({ status, wanted }) {
  const all = status.orders.filter(wanted);
  const items = all.slice(0, most.orders).map((order) =>
    h(
      "li",
      { "data-key": `${order.kind} ${order.name} ${order.key}` },
      h(
        "div",
        { class: "line" },
        h("strong", {}, order.name),
        keyCode(order),
        h(
          "span",
          { class: "actions" },
          button("Lift", subjectName(order), () => lift(order)),
        ),
      ),
      h(
        "p",
        { class: "quiet" },
        `${order.effect}, ${order.until_ms ? `${duration(order.until_ms - status.now_ms)} left` : "until lifted"}`,
      ),
    ),
  );
  const total = all.length === status.orders.length ? status.order_count : all.length;
  return items.length === 0 ? [] : [heading("Orders in force", more(total, most.orders)), rows(items, "")];
}

/** @param {View} view */
export function changes({ status, wanted }) {
  /** @type {Record<string, Parameters<typeof badge>[0]>} */
  const tones = {
    open: "bad",
    "half open": "warn",
    closed: "good",
    reloaded: "plain",
    rejected: "bad",
    lifted: "plain",
    expired: "plain",
  };
  const items = status.changes
    .filter(wanted)
    .map((change) =>
      h(
        "li",
        { "data-key": JSON.stringify(change) },
        h(
          "div",
          { class: "line" },
          h("strong", {}, change.name || "rules"),
          keyCode(change),
          badge(tones[change.event] ?? "ordered", change.event),
          h("time", { class: "quiet end" }, clockTime(change.time_ms)),
        ),
        h("p", { class: "quiet" }, visible(change.detail)),
      ),
    );
  return [heading("Recent changes"), rows(items, "Breakers, orders and reloads will show here.")];
}

/** @param {View} view */
export function queues({ status, wanted }) {
  const all = status.queues.filter(wanted);
  /** @param {Queue} queue */
  const cells = (queue) => {
    const { name, counts } = queue;
    if (!counts) return [h("strong", {}, name), "?", "?", "?", "?", ""];
    return [
      [h("strong", {}, name), bar((counts.waiting + counts.running) / queue.max_length, "How full it is")],
      count(counts.waiting),
      count(counts.running),
      counts.waiting > 0 ? duration(counts.oldest_ms) : "",
      counts.dead > 0 ? h("span", { class: "alarm" }, count(counts.dead)) : "0",
      counts.dead > 0 && button("Review", `the dead jobs in ${name}`, () => redrive(queue)),
    ];
  };
  const columns = {
    Queue: "",
    Waiting: "number",
    Running: "number wide",
    Oldest: "number",
    Dead: "number",
    "Dead jobs": "number unseen",
  };
  return all.length === 0
    ? []
    : [
        heading("Queues"),
        table(
          columns,
          all.map((queue) => [queue.name, cells(queue)]),
        ),
      ];
}

/** @param {View} view */
export function policies({ status, wanted }) {
  const all = status.policies.filter(wanted);
  if (all.length > most.policies)
    all.sort(
      (one, other) => other.refused_per_s - one.refused_per_s || other.allowed_per_s - one.allowed_per_s,
    );
  /** @param {Status["policies"][number]} policy */
  const cells = (policy) => [
    h("strong", {}, policy.name),
    [...policy.limits, policy.breaker].filter(Boolean).join(", "),
    ...rateCells(policy),
    percent(refusedShare(policy)),
  ];
  const columns = {
    Policy: "",
    Uses: "quiet wide",
    "Allowed/s": "number",
    "Refused/s": "number",
    Refused: "number",
  };
  const lines = table(
    columns,
    all.slice(0, most.policies).map((policy) => [policy.name, cells(policy)]),
  );
  return all.length === 0 ? [] : [heading("Policies", more(all.length, most.policies)), lines];
}

/** @param {View} view */
export function nodes({ status }) {
  /** @param {FleetNode} node */
  const cells = (node) => [
    [
      h("strong", {}, nodeName(node)),
      node.id === status.node && h("span", { class: "quiet wide" }, " this one"),
    ],
    ...rateCells(node),
    node.store_error
      ? badge("bad", "away")
      : status.store.kind === "redis" && `${count(node.store_round_trip_ms)} ms`,
    node.rules_error ? badge("bad", "broken") : h("code", {}, node.rules),
    node.version,
    duration(status.now_ms - node.started_ms),
  ];
  const columns = {
    Node: "",
    "Allowed/s": "number",
    "Refused/s": "number",
    Redis: "number",
    Rules: "number wide",
    Version: "number wide",
    Up: "number wide",
  };
  return [
    heading("Nodes"),
    table(
      columns,
      status.nodes.map((node) => [node.id, cells(node)]),
    ),
  ];
}
