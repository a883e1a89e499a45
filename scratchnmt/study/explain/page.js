// What is chosen, the controls that change it, and redrawing what depends on it.

const STEPS = data.target.pieces.length - 1;

/** `level` is the step in the search, which may go on for longer than the translation does. */
const chosen = { step: 0, level: 0, position: 0, layer: 0, head: 0, wholeLoss: false, section: "" };

function choose(change) {
  const within = (index, count) => Math.max(0, Math.min(count - 1, index));
  Object.assign(chosen, change);
  chosen.level = within(change.level ?? chosen.step, Math.max(STEPS, data.tree.length));
  chosen.step = within(chosen.level, STEPS);
  chosen.position = within(chosen.position, data.source.pieces.length);
  chosen.layer = within(chosen.layer, data.maps.length);
  chosen.head = within(chosen.head, data.maps[chosen.layer]?.heads.length ?? 1);
  update();
  writeAddress();
}

function goTo(section) {
  chosen.section = section.id;
  section.scrollIntoView();
  writeAddress();
}

/** The address, such as page.html#step=3&piece=2&section=decoder, leads back to what is chosen. */
function writeAddress() {
  if (location.protocol === "about:") return; // a notebook's frame has no address
  const fields = new URLSearchParams({ step: chosen.step + 1 });
  for (const [name, index] of [["piece", chosen.position], ["layer", chosen.layer], ["head", chosen.head]]) {
    if (index) fields.set(name, index + 1);
  }
  if (chosen.section) fields.set("section", chosen.section);
  if (location.hash !== `#${fields}`) history.replaceState(null, "", `#${fields}`);
}

function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const index = (name) => (parseInt(fields.get(name)) || 1) - 1;
  const section = all("section").find(({ id }) => id === fields.get("section") || fields.has(id));
  choose({ step: index("step"), position: index("piece"), layer: index("layer"), head: index("head") });
  if (section) goTo(section);
}

/** Makes a click on each element choose its index. */
function chooseOnClick(elements, key) {
  elements.forEach((element, index) => {
    const stays = element.closest("#losses") ?? element; // the bars are drawn anew
    element.addEventListener("click", () => holding(stays, () => choose({ [key]: index })));
  });
  return elements;
}

function press(buttons, index) {
  buttons.forEach((button, i) => button.setAttribute("aria-pressed", i === index));
}

/** Presses one of a row of pieces. The row is a single stop for Tab, since the arrows move in it. */
function pressPiece(row, index) {
  const buttons = [...row.children];
  press(buttons, index);
  buttons.forEach((button, i) => (button.tabIndex = i === index ? 0 : -1));
  if (row.contains(document.activeElement)) buttons[index].focus({ preventScroll: true });
  centre(buttons[index], row);
}

function build() {
  const buttons = (labels, key) => chooseOnClick(labels.map((l) => make("button", l)), key);
  one("#steps").append(...buttons(stepPieces(), "step"));
  for (const box of all(".source-choices")) box.append(...buttons(sourcePieces(), "position"));
  for (const side of ["source", "target"]) {
    const { ids, pieces } = data[side];
    const tiles = pieces.map((text, i) => make("div.tile", piece(text, side), make("small", ids[i])));
    one(`#${side}-pieces`).append(...tiles);
  }
  one("#which-map").hidden = data.maps.flatMap((map) => map.heads).length < 2;
  one("#layer").append(...data.maps.map((map) => make("option", map.title)));
  for (const key of ["layer", "head"]) {
    one(`#${key}`).addEventListener("change", ({ target }) => choose({ [key]: target.selectedIndex }));
  }
  window.addEventListener("resize", fitMap);
  drawTree((level) => choose({ level }));
  chooseOnClick(all("#which-loss button"), "wholeLoss");
  one("#previous").addEventListener("click", () => choose({ step: chosen.step - 1 }));
  one("#next").addEventListener("click", () => choose({ step: chosen.step + 1 }));
  for (const link of all("#sections a")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      goTo(one(link.getAttribute("href")));
    });
  }
}

function update() {
  const { step, level, position } = chosen;
  one("#position").textContent = `Step ${step + 1} of ${STEPS}`;
  for (const element of all(".step-number")) element.textContent = step + 1;
  for (const element of all(".piece-number")) element.textContent = position + 1;
  pressPiece(one("#steps"), step);
  for (const row of all(".source-choices")) pressPiece(row, position);
  const written = data.target.pieces.slice(0, step + 1).map((text) => piece(text, "target"));
  one("#so-far").replaceChildren(...written);
  centre(written.at(-1), one("#so-far"));
  for (const slot of all("[data-value]")) {
    const name = slot.dataset.value;
    if (data.values[name]) slot.replaceChildren(valueFigure(name, step, position));
  }
  if (data.reach.source) updateBackward();
  followInTree(level);
  if (data.maps.length) updateMap();
}

/** The weights that the map holds now. */
let drawn;

function updateMap() {
  const map = data.maps[chosen.layer];
  const [heads, row] = [map.heads, map.sides[0] === "source" ? "position" : "step"];
  if (drawn !== heads[chosen.head]) {
    drawn = heads[chosen.head];
    chooseOnClick(drawMap(map, drawn), row);
    one("#head").replaceChildren(...heads.map((_, index) => make("option", index + 1)));
    [one("#layer").selectedIndex, one("#head").selectedIndex] = [chosen.layer, chosen.head];
  }
  followInMap(map, drawn, chosen[row]);
  for (const title of all("[data-sides]")) title.hidden = title.dataset.sides !== map.sides.join(" ");
}

function updateBackward() {
  const { step, wholeLoss } = chosen;
  const losses = columns(stepPieces(), data.values.loss.rows, step);
  one("#losses").replaceChildren(losses);
  chooseOnClick([...losses.children], "step");
  press(all("#which-loss button"), Number(wholeLoss));
  const row = wholeLoss ? STEPS : step;
  one("#reach-source").replaceChildren(columns(sourcePieces(), data.reach.source[row]));
  if (!data.reach.states) return;
  const states = data.reach.states[row].slice(0, row + 2); // no gradient flows to a later step
  const labels = [make("span.piece", "start"), ...stepPieces()];
  one("#reach-states").replaceChildren(columns(labels, states, step + 1));
}

/** What a key does, if anything. */
function action({ key, shiftKey, target }) {
  const across = { ArrowLeft: -1, ArrowRight: 1 }[key];
  const down = { ArrowUp: -1, ArrowDown: 1 }[key];
  const [inTree, section] = [target.closest("#tree"), all("section")[Number(key) - 1]];
  if (!across && target.matches("select")) return undefined;
  if (across && (shiftKey || target.closest(".source-choices"))) {
    return () => choose({ position: chosen.position + across });
  }
  if (across && inTree) return () => choose({ level: chosen.level + across });
  if (across) return () => choose({ step: chosen.step + across });
  if (down && inTree) return () => moveInLevel(down);
  if (key === "Home") return () => choose({ step: 0 });
  if (key === "End") return () => choose({ step: STEPS - 1 });
  return section && (() => goTo(section));
}

document.addEventListener("keydown", (event) => {
  const act = !(event.altKey || event.ctrlKey || event.metaKey) && action(event);
  if (!act) return;
  event.preventDefault();
  act();
});

build();
window.addEventListener("hashchange", readAddress);
location.hash ? readAddress() : update();
