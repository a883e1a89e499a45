// The small figures. Text enters the page only through `make`, which never parses it as HTML.

const data = JSON.parse(document.getElementById("data").textContent);

const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];

/** An element of the form "tag.class.class", holding nodes and text. */
function make(form, ...children) {
  const [tag, ...classes] = form.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children);
  return element;
}

/** Hands the style sheet a number, from which it makes a length or a colour. */
function sized(element, share) {
  element.style.setProperty("--share", share || 0);
  return element;
}

/** Marks one of the elements as current. */
function mark(elements, index) {
  elements.forEach((element, i) => element.classList.toggle("current", i === index));
  return elements;
}

/** Scrolls a box to an element, clear of the headings that meet in `corner`. The page stays put. */
function centre(element, box, corner = { width: 0, height: 0 }) {
  const [inner, outer] = [element, box].map((each) => each.getBoundingClientRect());
  box.scrollLeft += (inner.left + inner.right - outer.left - outer.right - corner.width) / 2;
  box.scrollTop += (inner.top + inner.bottom - outer.top - outer.bottom - corner.height) / 2;
}

/** Makes a change, and scrolls so that an element stays where it was, under the pointer. */
function holding(element, change) {
  const box = element.closest(".scroll, .choices") ?? element;
  const [{ scrollLeft, scrollTop }, { top }] = [box, box.getBoundingClientRect()];
  change();
  box.scrollTop = scrollTop;
  if (!element.matches("tr")) box.scrollLeft = scrollLeft; // a row may slide along itself
  scrollBy(0, box.getBoundingClientRect().top - top);
}

function piece(text, side) {
  const parts = text.split(/(▁)/).map((part) => (part === "▁" ? make("span.space", part) : part));
  const element = make("bdi.piece", ...parts);
  element.lang = document.body.dataset[side];
  return element;
}

const sourcePieces = () => data.source.pieces.map((text) => piece(text, "source"));
/** The piece that each step predicts. */
const stepPieces = () => data.target.pieces.slice(1).map((text) => piece(text, "target"));

const fixed = (x, digits) => x.toFixed(digits).replace("-", "−");

function decimal(x, digits = 3) {
  const size = Math.abs(x);
  let text = size >= 0.1 ? x.toFixed(size >= 100 ? 0 : digits) : x.toPrecision(2);
  if (size < 0.001) text = x === 0 ? "0" : x.toExponential(1);
  return text.replaceAll("-", "−");
}

const largest = (numbers) => Math.max(...numbers.map(Math.abs));
const strongest = (numbers) => numbers.indexOf(Math.max(...numbers));
const sign = (x) => (x < 0 ? "negative" : "positive");

/** A strip of colours, the first few elements in figures, and the norm. */
function vector({ first, norm }) {
  const top = largest(first);
  const cells = first.map((x, unit) => {
    const cell = sized(make(`span.${sign(x)}`), Math.abs(x) / top);
    cell.title = `element ${unit}: ${decimal(x, 4)}`;
    return cell;
  });
  const figures = first.slice(0, 4).map((x) => make("span", decimal(x)));
  return make(
    "div.vector",
    make("div.strip", ...cells),
    make("div.figures", ...figures, first.length > 4 ? "…" : "", make("b", `norm ${decimal(norm)}`)),
  );
}

/** A bar lying beside each label. A bar of `top` is as long as can be. */
function ranking(rows, top) {
  const lines = rows.map(({ label, value, marked }) =>
    make(
      marked ? "div.marked" : "div",
      make("span", label),
      make("span.track", sized(make(`span.${sign(value)}`), Math.abs(value) / top)),
      make("span.figure", decimal(value)),
    ),
  );
  return make("div.ranking", ...lines);
}

/** A bar on each piece, up or down from a line at zero, in lines that wrap as a sentence does. */
function columns(labels, numbers, marked) {
  const [above, below] = [Math.max(0, ...numbers), Math.max(0, ...numbers.map((x) => -x))];
  const span = above + below;
  const items = numbers.map((x, index) => {
    const bar = [make("span.figure", decimal(x, 2)), sized(make(`span.${sign(x)}`), Math.abs(x) / span)];
    const halves = [sized(make("span.above", ...(x < 0 ? [] : bar)), above / span)];
    if (below) halves.push(sized(make("span.below", ...(x < 0 ? bar : [])), below / span));
    return make(index === marked ? "div.marked" : "div", ...halves, labels[index]);
  });
  return make("div.columns", ...items);
}

/** The value of one of the equations' symbols, at a step and a source piece. */
function valueFigure(name, step, position) {
  const { kind, rows } = data.values[name];
  const row = rows[{ once: 0, pieces: position }[kind] ?? step];
  if (kind === "source") return columns(sourcePieces(), row, strongest(row));
  if (kind === "vocabulary") {
    const lines = row.map((entry) => ({
      label: piece(entry.piece, "target"),
      value: entry.value,
      marked: entry.followed,
    }));
    return ranking(lines, Math.max(1, largest(row.map((entry) => entry.value))));
  }
  return typeof row === "number" ? make("div.scalar", decimal(row, 4)) : vector(row);
}
