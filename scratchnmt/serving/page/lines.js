"use strict";
// Drawing the translated lines, and lighting the source words behind a word.
// All text is set as text, so that none of it can become markup.

const $ = (id) => document.getElementById(id);

/** The words of the translation that the model wrote, each with its sentence and its lights. */
let words = [];
let lit; // one of them

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

/** The copy under the textarea. `excess` is what lies past the limit. */
function drawSource(nodes, excess) {
  $("source").replaceChildren(...nodes, make("span", "excess", excess), "\n");
}

function drawLines(lines, excess) {
  const [sources, targets] = [[], []];
  words = [];
  for (const line of lines) {
    const source = line.source.map((text) => make("span", "", text));
    const target = line.target.map(({ text, sentence, weights }) => {
      const element = make("span", weights ? "word" : "", text);
      if (weights) words.push({ element, source, weights, sentence: line.sentences[sentence] });
      return element;
    });
    sources.push(...source, "\n");
    targets.push(Object.assign(make("div", line.reasons.length ? "line doubted" : "line", ...target), { dir: "auto" }));
    if (line.reasons.length) targets.push(Object.assign(make("p", "reasons", line.reasons.join(" ")), { lang: "en" }));
  }
  drawSource(sources.slice(0, -1), excess);
  $("target").replaceChildren(...targets);
  $("hint").hidden = !words.some((word) => word.weights.length);
  light();
}

function light(word) {
  lit?.element.classList.remove("chosen");
  for (const [index] of lit?.weights ?? []) lit.source[index].style.removeProperty("--weight");
  lit = word;
  word?.element.classList.add("chosen");
  for (const [index, weight] of word?.weights ?? []) word.source[index].style.setProperty("--weight", weight);
  echo();
}

/** If the brightest source word is off the screen, repeats it there with its neighbours. */
function echo() {
  const AROUND = 12; // words and spaces on each side
  const [brightest] = lit?.weights.toSorted((a, b) => b[1] - a[1])[0] ?? [];
  const node = lit?.source[brightest];
  const [box, top] = [node?.getBoundingClientRect(), $("notice").getBoundingClientRect().bottom];
  $("echo").hidden = !node?.isConnected || (box.top >= top && box.bottom <= innerHeight);
  if ($("echo").hidden) return;
  const shown = lit.source.slice(Math.max(0, brightest - AROUND), brightest + AROUND + 1);
  $("echo").replaceChildren(...shown.map((each) => each.cloneNode(true)));
  const below = lit.element.getBoundingClientRect().top < innerHeight / 3; // never over the word itself
  $("echo").style.top = below ? `${lit.element.getBoundingClientRect().bottom + 8}px` : `${$("notice").textContent ? top : 0}px`;
}
