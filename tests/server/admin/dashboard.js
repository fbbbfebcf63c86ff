// Works the dashboard of one node, and watches the effect on another. test_dashboard.py starts them.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import process from "node:process";
import { setTimeout as pause } from "node:timers/promises";

import { chromium } from "playwright-core";

const [executablePath, adminPort, otherPort, redisPid, nodePid] = process.argv.slice(2);
const home = `http://127.0.0.1:${adminPort}/`;
const markup = '<img src=x onerror="alert(1)">&amp;';
const patienceMs = 60_000;

/**
 * @param {string} target
 * @param {(decision: {reason: string, limit: number, remaining: number}) => boolean} holds
 */
async function checkUntil(target, holds) {
  const deadline = Date.now() + patienceMs;
  while (!holds(await (await fetch(`http://127.0.0.1:${otherPort}/v1/check/${target}`)).json())) {
    assert.ok(Date.now() < deadline, `${target} never came to ${holds}`);
    await pause(20);
  }
}

const browser = await chromium.launch({ executablePath });
const page = await browser.newPage();
page.setDefaultTimeout(patienceMs);
/** @type {string[]} */
const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("console", (line) => line.text().includes("Content Security Policy") && faults.push(line.text()));
page.on("request", (request) => request.url().startsWith(home) || faults.push(request.url()));

const dialog = page.locator("dialog[open]");
/** @param {string} name */
const region = (name) => page.getByRole("region", { name });
/**
 * By its key, as a refresh can move a button from under a click.
 * @param {string} name
 */
const press = (name) => page.getByRole("button", { name, exact: true }).press("Enter");
/** @param {string} name */
async function confirm(name) {
  await dialog.getByRole("button", { name, exact: true }).click();
  await dialog.waitFor({ state: "detached" });
}

async function signIn() {
  await page.goto(home);
  await page.getByLabel("Token", { exact: true }).fill("wrong");
  await page.keyboard.press("Enter");
  await dialog.getByText("That is not the admin token.").waitFor();
  assert.ok(await page.locator("main").isHidden());
  await page.getByLabel("Token", { exact: true }).fill("s3cret");
  await confirm("Sign in");
}

async function seeTheFleet() {
  await region("Nodes").getByRole("row").nth(2).waitFor();
  await region("Breakers").getByText("host=<b>ups</b>").waitFor();
  await region("Breakers")
    .getByText(/calls in the window failed; probing in/)
    .waitFor();
  await page.locator("#health", { hasText: "carriers open" }).waitFor();
  // Refusals are the only red on a chart.
  await page.waitForFunction(() => {
    const canvas = /** @type {HTMLCanvasElement} */ (
      document.querySelector('[data-series="limit:per-user"] canvas')
    );
    const pixels = canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height).data ?? [];
    return [...pixels].some((red, i) => i % 4 === 0 && red > 150 && pixels[i + 1] < 100);
  });
}

/** @param {string} key as a check's target */
async function banAndReset(key) {
  await region("Most refused keys").getByText(`user=${markup}`).waitFor();
  await press(`Ban user=${markup}`);
  await confirm("Ban");
  await checkUntil(`${key}&cost=0`, ({ reason }) => reason === "banned");
  await region("Orders in force")
    .getByText(/banned, \d+ min left/)
    .waitFor();
  await region("Recent changes").getByText(`user=${markup}`).waitFor();
  assert.equal(await page.locator("main img, #breakers b, #toast img").count(), 0);

  await press(`Lift per-user for user=${markup}`);
  await confirm("Lift");
  await press(`Inspect user=${markup}`);
  await dialog.getByText("0 of 2").waitFor();
  await dialog.getByRole("button", { name: "Reset" }).click();
  await confirm("Reset");
  await checkUntil(`${key}&cost=0`, ({ remaining }) => remaining === 2);
}

async function setARateByKeyboard() {
  await page.keyboard.press("/");
  await page.keyboard.type("site");
  assert.equal(await region("Limits").getByRole("article").count(), 1);
  const set = page.getByRole("button", { name: "Set site" });
  for (let tabs = 0; !(await set.evaluate((button) => button === document.activeElement)); tabs++) {
    assert.ok(tabs < 9, "Tab does not reach it");
    await page.keyboard.press("Tab");
  }
  // Focus outlasts a refresh.
  for (let i = 0; i < 2; i++) await page.waitForResponse(/status/);
  await page.keyboard.press("Enter");
  await page.keyboard.type("7\n");
  await dialog.getByText(/^rate: /).waitFor();
  await page.keyboard.type("/s\n");
  await checkUntil("site?cost=0", ({ limit }) => limit === 7);
  await region("Limits").getByText("set by order").waitFor();
  await page.getByRole("searchbox").fill("");
}

async function forceBreakersAndRedrive() {
  await press("Trip stock");
  await confirm("Force open");
  await checkUntil("stock?cost=0", ({ reason }) => reason === "open");
  await press("Back to auto stock");
  await confirm("Lift");
  await checkUntil("stock?cost=0", ({ reason }) => reason === "ok");
  await press("Force close carriers for host=<b>ups</b>");
  await confirm("Force closed");
  await checkUntil("carriers?cost=0&host=<b>ups</b>", ({ reason }) => reason === "ok");
  await press("Reset carriers");
  await confirm("Reset");
  await region("Recent changes").getByText("an operator reset it").waitFor();

  await press("Review the dead jobs in orders");
  await dialog.getByText(/after 2 attempts/).waitFor();
  await confirm("Redrive");
  await page.getByText("1 job went back to orders.").waitFor();
}

async function fitTheScreenAndTheme() {
  await page.setViewportSize({ width: 360, height: 700 });
  await page.waitForFunction(() => document.documentElement.scrollWidth <= 360);
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await page.getByLabel("Theme").selectOption("light");
  assert.equal(await background(), light);
}

async function keepOutOfOtherPages() {
  const site = createServer((_, response) =>
    response.setHeader("Content-Type", "text/html").end(`<iframe src="${home}"></iframe>`),
  );
  await once(site.listen(0, "127.0.0.1"), "listening");
  const other = await browser.newPage();
  await other.goto(
    `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (site.address()).port}/`,
  );
  assert.notEqual(other.frames()[1].url(), home);
  await other.close();
  site.close();
}

async function ownUpToFaults() {
  process.kill(Number(redisPid));
  await page.locator("#notices").getByText("Redis is away").waitFor();
  await page.locator("#notices").getByText("This node only").waitFor();
  process.kill(Number(nodePid));
  await page.getByText("This is how things stood at").waitFor();
}

try {
  const key = `per-user?user=${encodeURIComponent(markup)}`;
  await checkUntil(key, ({ reason }) => reason === "limited");
  await signIn();
  await seeTheFleet();
  await banAndReset(key);
  await setARateByKeyboard();
  await forceBreakersAndRedrive();
  await fitTheScreenAndTheme();
  await keepOutOfOtherPages();
  await ownUpToFaults();
  assert.deepEqual(faults, []);
} finally {
  await browser.close();
}
