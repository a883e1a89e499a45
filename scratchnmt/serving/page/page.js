"use strict";
// All text is set through textContent, so that none of it can become markup.

const PAUSE = 150; // milliseconds without a key before the text is sent
const $ = (id) => document.getElementById(id);

let shown = { source: [], target: [], sentences: [], lost: [] };
let chosen = -1; // the index of the target word whose source words are lit
let busy = false;
let timer;

function span(text) {
  return Object.assign(document.createElement("span"), { textContent: text });
}

function asked() {
  return JSON.stringify({ model: $("model").selectedIndex, q: $("text").value });
}

// One request at a time. If the text has changed by the time it is answered, the next follows.
async function translate() {
  if (busy) return;
  busy = true;
  const body = asked();
  let answer;
  try {
    const headers = { "Content-Type": "application/json" };
    answer = await (await fetch("attention", { method: "POST", headers, body })).json();
  } catch {
    answer = { error: "The server does not answer. Is scratchnmt serve still running?" };
  }
  busy = false;
  if (body !== asked()) translate();
  else if (answer.error) $("notice").textContent = answer.error;
  else draw(answer);
}

function draw(answer) {
  shown = answer;
  $("source").replaceChildren(...shown.source.map(span));
  $("target").replaceChildren(...shown.target.map((word) => span(word.text)));
  shown.target.forEach((word, n) => $("target").children[n].classList.toggle("word", "weights" in word));
  $("target").classList.remove("stale");
  $("notice").textContent = shown.lost.length ? `The translation lacks ${shown.lost.join(", ")}.` : "";
  $("hint").hidden = !shown.target.some((word) => word.weights?.length);
  choose(-1);
  offer(0);
}

function choose(index) {
  chosen = index;
  const word = shown.target[index];
  const weights = new Map(word?.weights);
  [...$("source").children].forEach((node, n) => node.style.setProperty("--weight", weights.get(n) ?? 0));
  [...$("target").children].forEach((node, n) => node.classList.toggle("chosen", n === index && !!word.weights));
  if (word?.weights) offer(word.sentence);
}

function offer(index) {
  const q = shown.sentences[index];
  $("explain").hidden = q === undefined;
  $("explain").href = `explain?${new URLSearchParams({ model: $("model").selectedIndex, q })}`;
  $("sentence").textContent = q ?? "";
}

function changed() {
  $("source").textContent = `${$("text").value}\n`;
  $("target").classList.add("stale");
  clearTimeout(timer);
  timer = setTimeout(translate, PAUSE);
}

function useModel() {
  const { source, target, from, to } = $("model").selectedOptions[0].dataset;
  $("text").lang = $("source").lang = source;
  $("target").lang = target;
  $("from").textContent = from;
  $("to").textContent = to;
  changed();
}

$("text").addEventListener("input", changed);
$("model").addEventListener("change", useModel);
$("target").addEventListener("pointerover", (event) => choose([...$("target").children].indexOf(event.target)));
$("target").addEventListener("pointerleave", (event) => event.pointerType === "mouse" && choose(-1));
$("target").addEventListener("keydown", (event) => {
  const words = shown.target.flatMap((word, n) => (word.weights ? [n] : []));
  const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
  if (!step || !words.length) return;
  event.preventDefault();
  choose(words.at(Math.max(words.indexOf(chosen) + step, -1) % words.length));
});
useModel();
