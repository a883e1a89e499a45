// The attention map: a row for each step, a column for each source piece.

/** Scripts whose letters stay upright in a vertical line. Side by side, such lines read across. */
const UPRIGHT = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Hangul}]/u;

/** Shades an element by an attention weight. */
function shaded(element, weight) {
  element.classList.toggle("dark", weight > 0.55);
  return sized(element, weight);
}

/** Fills the map with `weights`, and returns its rows. */
function drawMap(weights) {
  const header = (label, scope) => Object.assign(make("th", label), { scope });
  const rows = stepPieces().map((label, step) => {
    const cells = weights[step].map((weight, position) => {
      const percent = Math.round(100 * weight);
      const cell = shaded(make("td", percent >= 5 ? percent : ""), weight);
      cell.title = `${data.source.pieces[position]}: ${decimal(weight)}`;
      return cell;
    });
    cells[strongest(weights[step])].classList.add("strongest");
    return make("tr", header(label, "row"), ...cells);
  });
  const heading = make("tr", make("td"), ...sourcePieces().map((label) => header(label, "col")));
  one("#map").replaceChildren(heading, ...rows);
  fitMap();
  return rows;
}

/** If the map is too wide, turns its headings on their side, and then shrinks it. */
function fitMap() {
  const map = one("#map");
  const remedies = UPRIGHT.test(data.source.pieces.join("")) ? ["dense"] : ["sideways", "dense"];
  map.className = "";
  for (const remedy of remedies) {
    map.classList.toggle(remedy, map.offsetWidth > map.parentElement.clientWidth);
  }
}

/** Marks a step's row and the piece that it attends to most, and brings their cell into view. */
function followInMap(weights, step) {
  const position = strongest(weights[step]);
  mark(all("#map tr").slice(1), step);
  mark(all("#map th[scope=col]"), position);
  const sentence = sourcePieces().map((label, i) => shaded(label, weights[step][i]));
  one("#looks").replaceChildren(...mark(sentence, position));
  centre(sentence[position], one("#looks"));

  const [box, cell] = [one("#map").parentElement, one("#map .current .strongest")];
  centre(cell, box, one("#map td").getBoundingClientRect());
  const [top, seen] = [one("nav").offsetHeight, cell.getBoundingClientRect()];
  const readingFurtherDown = box.getBoundingClientRect().bottom < top + innerHeight / 4;
  if (!readingFurtherDown && (seen.top < top || seen.bottom > innerHeight)) {
    scrollBy(0, box.getBoundingClientRect().top - top - 16);
  }
}
