"use strict";
// The controls, and the conversation with the server.

const PAUSE = 150; // milliseconds without a key before the text is sent
const RETRY = 2000; // after a failure
const PATIENCE = 30000; // for an answer; it doubles each time that it runs out
const MOST = Number($("text").dataset.most);

let models = []; // as the server last listed them; none, if it must be asked again
let translation = "";
let chosen; // the sentence that the footer is about
let patience = PATIENCE;
let timer;
const requests = new Map(); // by route

/** A newer request for a route ends the older, and the server then drops its work. */
async function ask(route, body) {
  requests.get(route)?.abort();
  const controller = new AbortController();
  requests.set(route, controller);
  const limit = setTimeout(() => controller.abort(new DOMException("", "TimeoutError")), patience);
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  try {
    const response = await fetch(route, { signal: controller.signal, ...post });
    const answer = await response.json();
    if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
    return answer;
  } finally {
    clearTimeout(limit);
  }
}

/** The text within the limit, and the rest. The server counts characters, not UTF-16's units. */
function typed() {
  const characters = [...$("text").value];
  return [characters.slice(0, MOST).join(""), characters.slice(MOST).join("")];
}

function notify(...messages) {
  const over = [...typed()[1]].length;
  const limit = over && `Only the first ${MOST.toLocaleString("en")} characters are translated, and not the last ${over.toLocaleString("en")}.`;
  $("notice").textContent = [limit, ...messages].filter(Boolean).join(" ");
}

const current = () => models.find((model) => model.name === $("model").value);
const reverse = () => models.find(({ codes }) => `${codes}` === `${current()?.codes.toReversed()}`);

/** A model that has gone stays chosen, so that no other takes its place unasked. */
async function listModels() {
  models = await ask("models");
  const wanted = $("model").value || models[0].name;
  const options = models.map(({ name, languages }) => new Option(`${languages.join(" to ")} (${name})`, name));
  const gone = Object.assign(new Option(`${wanted} (not served)`, wanted), { disabled: true });
  $("model").replaceChildren(...options, ...(models.some(({ name }) => name === wanted) ? [] : [gone]));
  $("model").value = wanted;
  showLanguages();
}

function showLanguages() {
  $("swap").disabled = !reverse();
  $("swap").title = reverse() ? "Swap the languages" : "No model here translates the other way";
  if (!current()) return;
  const { codes, languages } = current();
  for (const id of ["text", "source", "echo", "sentence"]) $(id).lang = codes[0];
  for (const id of ["target", "runners-up"]) $(id).lang = codes[1];
  [$("from").textContent, $("to").textContent] = languages;
}

async function translate() {
  try {
    if (!current()) await listModels();
    const [q, excess] = typed();
    draw(await ask("attention", { model: $("model").value, q }), excess);
    patience = PATIENCE;
  } catch (error) {
    if (error.name === "AbortError") return;
    if (error.name === "TimeoutError") patience *= 2;
    notify(error.status ? error.message : "The server does not answer. Trying again…");
    if (error.status === 400 || error.status === 413) return; // the same text would fail again
    if (error.status !== 404 || current()) models = [];
    clearTimeout(timer);
    timer = setTimeout(translate, RETRY);
  }
}

function draw(lines, excess) {
  drawLines(lines, excess);
  translation = lines.map((line) => line.target.map((word) => word.text).join("")).join("\n");
  $("target").classList.remove("stale");
  $("copy").disabled = !translation.trim();
  const doubted = lines.filter((line) => line.reasons.length).length;
  const all = lines.filter((line) => line.source.join("").trim()).length;
  notify(doubted && (all === 1 ? "The translation is doubtful." : `${doubted} of ${all} lines ${doubted === 1 ? "is" : "are"} doubtful.`));
  chooseSentence(words.find((word) => word.sentence.q === chosen?.q)?.sentence ?? words[0]?.sentence);
}

async function chooseSentence(sentence) {
  if (sentence === chosen) return;
  chosen = sentence;
  $("chosen").hidden = !sentence;
  $("others").hidden = true;
  if (!sentence) return;
  const fields = { model: $("model").value, q: sentence.q };
  for (const name in fields) $("chosen").elements[name].value = fields[name];
  $("sentence").textContent = sentence.q.length > 60 ? `${[...sentence.q].slice(0, 50).join("")}…` : sentence.q;
  const ranked = await ask("runners-up", fields).catch(() => []);
  const others = ranked.filter((text) => text !== sentence.best).slice(0, 3);
  if (sentence !== chosen) return;
  $("runners-up").replaceChildren(...others.map((text) => make("li", "", make("bdi", "", text))));
  $("others").hidden = !others.length;
}

function changed() {
  for (const route of ["attention", "runners-up"]) requests.get(route)?.abort();
  const [text, excess] = typed();
  drawSource([text], excess);
  light();
  $("target").classList.add("stale");
  document.querySelector("footer").classList.remove("pinned");
  $("copy").textContent = "Copy";
  $("copy").disabled = true;
  clearTimeout(timer);
  timer = setTimeout(translate, PAUSE);
}

function useModel() {
  showLanguages();
  changed();
}

/** `navigator.clipboard` is missing over plain HTTP, which is how a classroom connects. */
function copy() {
  const put = (event) => {
    event.clipboardData.setData("text/plain", translation);
    event.preventDefault();
  };
  getSelection().selectAllChildren($("target"));
  document.addEventListener("copy", put);
  $("copy").textContent = document.execCommand("copy") ? "Copied" : "Cannot copy";
  document.removeEventListener("copy", put);
  getSelection().removeAllRanges();
}

const wordAt = (event) => words.find((word) => word.element === event.target);

$("text").addEventListener("input", changed);
$("model").addEventListener("change", useModel);
$("copy").addEventListener("click", copy);
$("swap").addEventListener("click", () => {
  if (!reverse()) return;
  if (!$("target").classList.contains("stale")) $("text").value = translation + typed()[1];
  $("model").value = reverse().name;
  useModel();
});
$("target").addEventListener("pointerover", (event) => light(wordAt(event)));
$("target").addEventListener("pointerleave", (event) => event.pointerType === "mouse" && light());
$("target").addEventListener("click", (event) => {
  document.querySelector("footer").classList.toggle("pinned", Boolean(wordAt(event)));
  chooseSentence(wordAt(event)?.sentence ?? chosen);
});
$("target").addEventListener("keydown", (event) => {
  const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
  if (!step || !words.length) return;
  event.preventDefault();
  const word = words.at(Math.max(words.indexOf(lit) + step, -1) % words.length);
  word.element.scrollIntoView({ block: "nearest" });
  light(word);
  chooseSentence(word.sentence);
});
addEventListener("scroll", echo);
changed();
