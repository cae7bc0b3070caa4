"use strict";
// Whatever comes from the server enters the page through textContent alone.

const POLL_MS = 2000;
const TREND_BARS = 40;
const $ = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");
const percent = (share) => `${Math.round(100 * share)}%`;

let key = "";
let shown = null;
let shownTasks = null;
let answering = null;

function scaled(number, units) {
  const [name, size] = units.findLast(([, least]) => number >= least) ?? units[0];
  return `${(number / size).toFixed(1)} ${name}`;
}
const duration = (seconds) => scaled(seconds, [["s", 1], ["min", 60], ["h", 3600]]);
const bytes = (size) => scaled(size, [["MiB", 2 ** 20], ["GiB", 2 ** 30]]);

// Paths are relative, so that the page also works under a proxy's prefix.
async function call(path, options = {}) {
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(path, { ...options, headers });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  throw Object.assign(new Error(body?.error?.message ?? response.statusText), { status: response.status });
}

function add(parent, tag, attributes = {}, text = "") {
  const element = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

function drawPlot({ latest, requests }) {
  const plot = $("plot");
  $("idle").hidden = latest.length > 0;
  plot.toggleAttribute("hidden", latest.length === 0);
  plot.replaceChildren();
  if (latest.length === 0) return;

  const { width, height } = plot.getBoundingClientRect();
  const [left, top, bottom] = [52, 8, height - 22];
  const longest = Math.max(0.001, ...latest.map((work) => work.seconds));
  const power = 10 ** Math.floor(Math.log10(longest / 4));
  const step = [1, 2, 5, 10].map((each) => each * power).find((each) => 4 * each >= longest);
  const lines = Math.ceil(longest / step);
  const y = (seconds) => bottom - (seconds / (lines * step)) * (bottom - top);
  for (let line = 0; line <= lines; line++) {
    const at = y(line * step);
    add(plot, "line", { x1: left, x2: width, y1: at, y2: at });
    add(plot, "text", { x: left - 6, y: at + 4, "text-anchor": "end" }, `${+(line * step).toPrecision(3)} s`);
  }

  const pitch = (width - left) / Math.max(latest.length, 12);
  const labelEvery = Math.ceil(48 / pitch);
  latest.forEach((work, index) => {
    const number = requests - latest.length + index + 1;
    const [x, tall] = [left + index * pitch, Math.max(1, bottom - y(work.seconds))];
    const bar = add(plot, "rect", { x: x + 0.1 * pitch, y: bottom - tall, width: 0.8 * pitch, height: tall });
    add(bar, "title", {}, `Request ${number}: ${work.seconds.toFixed(2)} s, ${count(work.restored)} tokens restored`);
    if (index % labelEvery === 0) add(plot, "text", { x: x + pitch / 2, y: height - 5, "text-anchor": "middle" }, number);
  });
}

function drawSplit({ computed, decoded, restored, drafted }) {
  const parts = [
    ["computed", computed + decoded, `${count(computed)} in prompts, ${count(decoded)} in answers`],
    ["restored", restored, "from the cache, not computed again"],
    ["drafted", drafted, "guessed right, and verified in one pass"],
  ];
  const all = computed + decoded + restored + drafted || 1;
  $("split").replaceChildren();
  $("legend").replaceChildren();
  for (const [name, tokens, meaning] of parts) {
    add($("split"), "div", { class: name }).style.width = `${(100 * tokens) / all}%`;
    const text = `${count(tokens)} ${name} (${Math.round((100 * tokens) / all)}%)`;
    add(add($("legend"), "li", { class: name }, text), "small", {}, meaning);
  }
}

function drawFields(cell, { report, version }) {
  const list = add(cell, "ul");
  for (const [name, field] of Object.entries(report?.fields ?? {})) {
    const item = add(list, "li", {}, `${name}: ${field.accuracy === null ? "not measured" : percent(field.accuracy)} `);
    add(item, "small", {}, field.problem ?? (field.source === "learned" ? field.kind : `${field.kind}, prompted`));
  }
  if (report?.version !== version) add(cell, "small", {}, "The latest examples are fitted when the task is next used.");
}

function drawTrend(cell, history) {
  if (history.length === 0) return add(cell, "small", {}, "No answers yet.");
  const trend = cell.appendChild(document.createElementNS($("plot").namespaceURI, "svg"));
  const periods = history.slice(-TREND_BARS);
  trend.setAttribute("class", "trend");
  trend.setAttribute("viewBox", `0 0 ${Math.max(periods.length, 12)} 1`);
  trend.setAttribute("preserveAspectRatio", "none");
  const summary = ({ sure, answers }) => `${percent(sure / answers)} of ${count(answers)}`;
  periods.forEach((period, index) => {
    const height = Math.max(0.03, period.sure / period.answers);
    const bar = add(trend, "rect", { x: index + 0.1, y: 1 - height, width: 0.8, height });
    const when = new Date(1000 * period.started_at).toLocaleString();
    add(bar, "title", {}, `${when}: ${summary(period)} answers, from ${count(period.examples)} examples`);
  });
  add(cell, "small", {}, `Latest: ${summary(periods.at(-1))}`);
}

function drawTasks(tasks) {
  $("tasks").hidden = tasks.length === 0;
  $("task-rows").replaceChildren();
  for (const task of tasks) {
    const row = add($("task-rows"), "tr");
    add(row, "th", { scope: "row" }, task.name);
    const examples = add(row, "td", {}, count(task.examples));
    if (task.model_labelled) add(examples, "small", {}, `${count(task.model_labelled)} model-labelled`);
    drawFields(add(row, "td"), task);
    drawTrend(add(row, "td"), task.history);
  }
}

function draw(activity) {
  const { caches } = activity;
  $("model").textContent = activity.model;
  $("requests").textContent = count(activity.requests);
  $("saved").textContent = duration(activity.saved_seconds);
  for (const card of document.querySelectorAll(".shared")) card.hidden = !caches;
  if (caches) {
    $("cells").textContent = `${Math.round((100 * caches.cells_used) / caches.cells_total)}%`;
    $("ram").textContent = bytes(caches.ram_cache_bytes);
    $("disk").textContent = bytes(caches.disk_cache_bytes);
  }
  drawPlot(activity);
  drawSplit(activity.total);
}

async function refresh() {
  try {
    const text = await (await call("v1/activity")).text();
    $("trouble").textContent = "";
    $("unlock").hidden = true;
    $("board").hidden = false;
    if (text !== shown) draw(JSON.parse((shown = text)));
    const tasks = await (await call("v1/tasks")).text();
    if (tasks !== shownTasks) drawTasks(JSON.parse((shownTasks = tasks)).data);
  } catch (error) {
    const locked = error.status === 401;
    $("unlock").hidden = !locked;
    if (locked) $("board").hidden = true;
    $("trouble").textContent = locked ? key && "That key is wrong." : `No answer from the server: ${error.message}`;
  }
}

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    for (const line of lines) {
      if (line === "data: [DONE]") return;
      if (line.startsWith("data: ")) yield JSON.parse(line.slice("data: ".length));
    }
  }
  throw new Error("The connection closed before the answer ended.");
}

function describe(timings) {
  if (timings.replayed) return "Replayed from an identical request.";
  const seconds = (timings.prompt_ms + timings.predicted_ms) / 1000;
  return (
    `${seconds.toFixed(2)} s. Restored: ${timings.cache_n} of ${timings.cache_n + timings.prompt_n} prompt tokens. ` +
    `Drafted: ${timings.draft_n_accepted} of ${timings.predicted_n} answer tokens.`
  );
}

function setAnswering(controller) {
  answering = controller;
  $("send").disabled = controller !== null;
  $("stop").disabled = controller === null;
}

async function ask() {
  setAnswering(new AbortController());
  $("answer").className = $("answer").textContent = $("timing").textContent = "";
  try {
    const messages = [{ role: "user", content: $("prompt").value }];
    const body = JSON.stringify({ model: "reame", messages, temperature: 0, stream: true });
    for await (const event of events(await call("v1/chat/completions", { method: "POST", body, signal: answering.signal }))) {
      if (event.error) throw new Error(event.error.message);
      $("answer").textContent += event.choices[0]?.delta.content ?? "";
      if (event.timings) $("timing").textContent = describe(event.timings);
    }
  } catch (error) {
    if (error.name === "AbortError") {
      $("timing").textContent = "Stopped.";
    } else {
      $("answer").className = "failed";
      $("answer").textContent = error.message;
    }
  }
  setAnswering(null);
  await refresh();
}

function onSubmit(form, action) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}

onSubmit($("try"), () => answering ?? ask());
onSubmit($("unlock"), () => {
  key = $("key").value.trim();
  refresh();
});
$("stop").addEventListener("click", () => answering?.abort());
$("prompt").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("try").requestSubmit();
});
addEventListener("resize", () => shown && draw(JSON.parse(shown)));
// A locked page waits for its key, lest it fill the server's log with refusals.
setInterval(() => document.hidden || !$("unlock").hidden || refresh(), POLL_MS);
refresh();
