// The attention map: a row for each piece that attends, a column for each that is attended to.

/** Scripts whose letters stay upright in a vertical line. Side by side, such lines read across. */
const UPRIGHT = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Hangul}]/u;

/** Shades an element by an attention weight. */
function shaded(element, weight) {
  element.classList.toggle("dark", weight > 0.55);
  return sized(element, weight);
}

/** The pieces along a side of a map. The decoder's self-attention is among the pieces that it read. */
function labels(map, axis) {
  if (map.sides[axis] === "source") return sourcePieces();
  const read = data.target.pieces.slice(0, -1).map((text) => piece(text, "target"));
  return map.sides[1] === "target" ? read : stepPieces();
}

/** Fills the table with one head of a map, and returns its rows. */
function drawMap(map, weights) {
  const header = (label, scope) => Object.assign(make("th", label), { scope });
  const columns = labels(map, 1);
  const rows = labels(map, 0).map((label, row) => {
    const cells = weights[row].map((weight, column) => {
      const percent = Math.round(100 * weight);
      const cell = shaded(make("td", percent >= 5 ? percent : ""), weight);
      cell.title = `${columns[column].textContent}: ${decimal(weight)}`;
      return cell;
    });
    cells[strongest(weights[row])].classList.add("strongest");
    return make("tr", header(label, "row"), ...cells);
  });
  const heading = make("tr", make("td"), ...columns.map((label) => header(label, "col")));
  one("#map").replaceChildren(heading, ...rows);
  fitMap();
  return rows;
}

/** If the map is too wide, turns its headings on their side, and then shrinks it. */
function fitMap() {
  const map = one("#map");
  const remedies = UPRIGHT.test(map.rows[0]?.textContent) ? ["dense"] : ["sideways", "dense"];
  map.className = "";
  for (const remedy of remedies) {
    map.classList.toggle(remedy, map.offsetWidth > map.parentElement.clientWidth);
  }
}

/** Marks a row and the piece that it attends to most, and brings their cell into view. */
function followInMap(map, weights, row) {
  const position = strongest(weights[row]);
  mark(all("#map tr").slice(1), row);
  mark(all("#map th[scope=col]"), position);
  const sentence = labels(map, 1).map((label, i) => shaded(label, weights[row][i]));
  one("#looks").replaceChildren(...mark(sentence, position));
  centre(sentence[position], one("#looks"));

  const [box, cell] = [one("#map").parentElement, one("#map .current .strongest")];
  centre(cell, box, one("#map td").getBoundingClientRect());
  const [top, seen] = [one("nav").offsetHeight, cell.getBoundingClientRect()];
  const readingFurtherDown = box.getBoundingClientRect().bottom < top + innerHeight / 4;
  if (!readingFurtherDown && (seen.top < top || seen.bottom > innerHeight)) {
    scrollBy(0, box.getBoundingClientRect().bottom - innerHeight + 8);
  }
}
