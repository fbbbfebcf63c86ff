// What an operator can do. Each opens a dialog that says exactly what it will be done to.
import { call, command, useToken } from "./api.js";
import { ask, field } from "./dialog.js";
import { h } from "./dom.js";
import { count, duration, keyName, plural, subjectName, visible } from "./words.js";

const lengths = {
  "1 minute": "1min",
  "10 minutes": "10min",
  "1 hour": "1h",
  "1 day": "1day",
  "Until lifted": "",
};
const opposites = { set: "unset", ban: "unban", trip: "auto", "force-close": "auto" };

function lengthField() {
  const choices = Object.entries(lengths).map(([text, value]) =>
    h("option", { value, selected: value === "10min" }, text),
  );
  return h("label", {}, "For", h("select", { name: "for" }, choices));
}

/**
 * @param {string[]} per
 * @param {KeyAttributes} known
 * @param {import("./dom.js").Props} props
 */
function keyFields(per, known = {}, props = {}) {
  return per.map((name) => field(name, `key:${name}`, { value: known[name], ...props }));
}

/**
 * @param {Record<string, string>} values
 * @param {string[]} per
 */
function keyIn(values, per) {
  return Object.fromEntries(per.map((name) => [name, values[`key:${name}`]]));
}

/**
 * @param {string} verb
 * @param {Subject} subject
 * @param {Record<string, string>} options
 */
async function give(verb, subject, options) {
  /** @type {{order: Order}} */
  const { order } = await command(verb, subject, options);
  return `${subjectName(order)} is ${order.effect}.`;
}

/**
 * @param {Limit} limit
 * @param {KeyAttributes} [attributes] of one key
 */
export function setSize(limit, attributes) {
  const subject = { name: limit.name, attributes };
  const fields =
    limit.algorithm === "concurrency"
      ? [field("Concurrency", "concurrency", { required: true, inputmode: "numeric" })]
      : [field("Rate", "rate", { required: true, placeholder: "100/s, 5/min, 0/s or unlimited" })];
  if (limit.algorithm.endsWith("bucket"))
    fields.push(field("Burst", "burst", { placeholder: "follows the rate" }));
  ask({
    title: `Set ${subjectName(subject)}`,
    note: `The rules say ${limit.configured}. This takes their place on every node.`,
    fields: [...fields, lengthField()],
    action: "Set",
    submit: (options) => give("set", subject, options),
  });
}

/** @param {Subject} subject */
export function ban(subject) {
  ask({
    title: `Ban ${keyName(subject)}`,
    note: `Every policy that uses ${subject.name} will refuse this key.`,
    fields: [lengthField()],
    action: "Ban",
    drastic: true,
    submit: (options) => give("ban", subject, options),
  });
}

/** @param {Subject} subject */
function reset(subject) {
  ask({
    title: `Reset ${subjectName(subject)}`,
    note: "It gets its whole allowance back, and any ban that it earned ends.",
    action: "Reset",
    submit: () =>
      command("reset", subject).then(
        (answer) => `${subjectName(subject)} is reset${answer.still_banned ? ", but still banned" : ""}.`,
      ),
  });
}

/**
 * @param {Subject} subject
 * @param {boolean} everyKey
 */
export function resetBreaker(subject, everyKey) {
  ask({
    title: `Reset ${subjectName(subject)}`,
    note: `It closes on every node${everyKey ? ", for every key" : ""}, and opens again if calls go on failing.`,
    action: "Reset",
    submit: () =>
      command("reset", subject).then(
        (answer) =>
          `${subjectName(subject)} is reset${answer.still_tripped ? ", but still forced open" : ""}.`,
      ),
  });
}

/**
 * @param {"trip" | "force-close"} verb
 * @param {Subject} subject
 * @param {string[]} per to ask for, where the key is not yet known
 */
export function force(verb, subject, per = []) {
  const action = verb === "trip" ? "Force open" : "Force closed";
  ask({
    title: `${action}: ${subjectName(subject)}`,
    note:
      verb === "trip"
        ? "Every call will be refused and given the fallback."
        : "Every call will go through, however many fail.",
    fields: [...keyFields(per, {}, { placeholder: "every key" }), lengthField()],
    action,
    drastic: true,
    submit: (values) => {
      const key = keyIn(values, per);
      return give(verb, Object.values(key).some(Boolean) ? { ...subject, attributes: key } : subject, {
        for: values.for,
      });
    },
  });
}

/** @param {Order} order */
export function lift(order) {
  ask({
    title: `Lift the order on ${subjectName(order)}`,
    note: `It will no longer be ${order.effect}.`,
    action: "Lift",
    submit: () =>
      command(opposites[order.kind], order).then(() => `The order on ${subjectName(order)} is lifted.`),
  });
}

/**
 * @param {Limit} limit
 * @param {KeyAttributes} [known]
 */
export function inspect(limit, known) {
  const form = ask({
    title: `Inspect ${limit.name}`,
    fields: keyFields(limit.per, known),
    action: "Look up",
    submit: async (values) => {
      // A text box drops line breaks, which a key may have.
      const edited =
        !known || limit.per.some((name) => values[`key:${name}`] !== known[name].replace(/[\r\n]/g, ""));
      const attributes = edited ? keyIn(values, limit.per) : known;
      /** @type {Inspection} */
      const { limits } = await call(`inspect/${encodeURIComponent(limit.name)}`, attributes);
      return findings(limit, attributes, limits[0]);
    },
  });
  if (known || limit.per.length === 0) form.requestSubmit();
}

/**
 * @param {Limit} limit
 * @param {KeyAttributes} attributes
 * @param {Inspection["limits"][number]} found
 */
function findings(limit, attributes, found) {
  const subject = { name: limit.name, attributes };
  const facts = {
    State: found.state.replace("_", " "),
    Limit: found.effective,
    Left: found.remaining !== null && `${count(found.remaining)} of ${count(found.limit ?? 0)}`,
    "Can retry in": found.retry_after_ms && duration(found.retry_after_ms),
    "Full in": found.reset_after_ms && duration(found.reset_after_ms),
  };
  const keyed = limit.per.length > 0;
  return h(
    "div",
    { class: "findings" },
    h(
      "dl",
      {},
      Object.entries(facts).flatMap(([term, fact]) => (fact ? [h("dt", {}, term), h("dd", {}, fact)] : [])),
    ),
    h(
      "div",
      { class: "actions" },
      limit.algorithm !== "concurrency" &&
        h("button", { type: "button", onclick: () => reset(subject) }, "Reset"),
      keyed && h("button", { type: "button", onclick: () => setSize(limit, attributes) }, "Set for this key"),
      keyed && !limit.shadow && h("button", { type: "button", onclick: () => ban(subject) }, "Ban"),
    ),
  );
}

/** @param {Queue} queue */
export function redrive({ name }) {
  const list = h("div", { class: "findings" }, "Loading");
  ask({
    title: `Dead jobs in ${name}`,
    note: "The 100 oldest are shown. Redriving puts them all back in the queue, with fresh attempts.",
    fields: [list],
    action: "Redrive",
    submit: () =>
      command("redrive", { name }).then(
        ({ redriven, full }) =>
          `${plural(redriven, "job")} went back to ${name}.${full ? " It has no room for the rest." : ""}`,
      ),
  });
  /** @param {DeadJob} job */
  const row = (job) =>
    h("li", {}, h("code", {}, job.id), ` after ${plural(job.attempts, "attempt")}: ${visible(job.cause)}`);
  call(`dead/${encodeURIComponent(name)}`).then(
    ({ jobs }) => list.replaceChildren(h("ul", { class: "rows", tabindex: 0 }, jobs.map(row))),
    (error) => list.replaceChildren(error.message),
  );
}

export function signIn() {
  ask({
    title: "Admin token",
    note: "It is kept until this tab is closed.",
    fields: [field("Token", "token", { type: "password", required: true, pattern: "\\s*[!-~]+\\s*" })],
    action: "Sign in",
    submit: async ({ token }) => {
      useToken(token.trim());
      await call("status");
      return "Signed in.";
    },
  });
}
