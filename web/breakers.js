import { force, lift, resetBreaker } from "./controls.js";
import { h } from "./dom.js";
import { badge, bar, button, heading, keyCode, more, rows } from "./parts.js";
import { count, duration, nodeName, percent, plural, subjectName } from "./words.js";

const mostBreakers = 12;
const phases = /** @type {const} */ ({
  closed: ["good", "closed"],
  open: ["bad", "open"],
  half_open: ["warn", "half open"],
});

/** @param {Circuit} circuit */
const isSole = ({ key, only_on }) => !key && !only_on;

/** @param {import("./panels.js").View} view */
export function breakers({ status, wanted }) {
  const all = status.breakers.filter(
    ({ name, circuits }) => wanted({ name }) || circuits.some((circuit) => wanted({ name, ...circuit })),
  );
  if (status.breakers.length === 0) return [];
  /** @param {Breaker} breaker */
  const isCalm = ({ forced, circuits }) =>
    Number(!forced && circuits.every(({ state }) => state === "closed"));
  const shown =
    all.length > mostBreakers
      ? all.sort((one, other) => isCalm(one) - isCalm(other)).slice(0, mostBreakers)
      : all;
  return [
    heading("Breakers", more(all.length, mostBreakers)),
    rows(
      shown.map((breaker) => breakerRow(status, breaker)),
      "None matches.",
    ),
  ];
}

/**
 * @param {Status} status
 * @param {Breaker} breaker
 */
function breakerRow(status, { name, per, counts, circuits }) {
  const sole = circuits.find(isSole);
  const tally = `${count(counts.closed)} closed, ${count(counts.open + counts.half_open)} open`;
  return h(
    "li",
    { "data-key": name },
    titleLine(status, { name }, h("strong", {}, name), circuits, per),
    per.length > 0 && h("p", { class: "quiet" }, `One per ${per.join(" and ")}: ${tally}`),
    sole && evidence(status, sole),
    circuits.filter((circuit) => circuit !== sole).map((circuit) => circuitRow(status, name, circuit)),
  );
}

/**
 * @param {Status} status
 * @param {string} name
 * @param {Circuit} circuit
 */
function circuitRow(status, name, circuit) {
  const { key, attributes, only_on } = circuit;
  const node = status.nodes.find(({ id }) => id === only_on);
  const title = h("span", { class: "clip" }, keyCode(circuit), node && ` on ${nodeName(node)} only`);
  return h(
    "div",
    { class: "circuit", "data-key": key + only_on },
    titleLine(status, { name, key, attributes }, title, [circuit]),
    evidence(status, circuit),
  );
}

/**
 * @param {Status} status
 * @param {Subject} subject
 * @param {HTMLElement} title
 * @param {Circuit[]} circuits those that the line is about
 * @param {string[]} per
 */
function titleLine(status, subject, title, circuits, per = []) {
  const order = status.orders.find(
    ({ kind, name, key }) =>
      (kind === "trip" || kind === "force-close") && name === subject.name && key === (subject.key ?? ""),
  );
  const whom = subjectName(subject);
  const controls = order
    ? [button("Back to auto", whom, () => lift(order))]
    : [
        circuits.some(({ state }) => state !== "closed") &&
          button("Reset", whom, () => resetBreaker(subject, per.length > 0)),
        button("Trip", whom, () => force("trip", subject, per)),
        button("Force close", whom, () => force("force-close", subject, per)),
      ];
  const shown = "key" in subject ? circuits[0] : circuits.find(isSole);
  const phase = shown && phases[shown.state];
  return h(
    "div",
    { class: "line" },
    title,
    order
      ? badge(order.kind === "trip" ? "bad" : "ordered", order.effect)
      : phase && badge(phase[0], phase[1]),
    h("span", { class: "actions" }, controls),
  );
}

/**
 * @param {Status} status
 * @param {Circuit} circuit
 */
function evidence({ now_ms }, { state, reason, calls, failures, threshold, until_ms }) {
  if (state !== "closed") {
    return [
      h(
        "p",
        { class: "quiet" },
        `${reason}; ${state === "open" ? `probing in ${duration(until_ms - now_ms)}` : "probing now"}`,
      ),
    ];
  }
  const failing = calls > 0 ? failures / calls : 0;
  const results =
    calls > 0 ? `${percent(failing)} of ${plural(calls, "call")} failed` : "No calls in the window";
  return [
    h("p", { class: "quiet" }, `${results}; opens at ${percent(threshold)}`),
    bar(failing / threshold, "Failures, as a share of the threshold", failing > threshold / 2 ? "bad" : ""),
  ];
}
