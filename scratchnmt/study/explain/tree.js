// The beam's tree: a column for each step, with what it kept above what it pruned.

const SVG = "http://www.w3.org/2000/svg";

/** The nodes of each step, best first. */
const levels = [];
/** The node that Tab leads to. */
let active;

const lineage = (node) => (node.parent ? [...lineage(node.parent), node] : []);

/** Tells a node's whole hypothesis, and what became of it. */
function describe(node) {
  const path = lineage(node);
  for (const other of levels.flat()) other.link.classList.toggle("pointed", path.includes(other));
  const pieces = path.map((each) => piece(each.piece, "target"));
  const hypothesis = make("p.pieces", ...pieces, `log P = ${fixed(node.total, 6)}`);
  one("#hypothesis").replaceChildren(make("p", node.why), hypothesis);
}

function activate(node, focus) {
  if (active) active.element.tabIndex = -1;
  active = node;
  node.element.tabIndex = 0;
  if (focus) node.element.focus({ preventScroll: true });
}

function moveInLevel(down) {
  const nodes = levels[active.level];
  activate(nodes[nodes.indexOf(active) + down] ?? active, true);
  active.element.scrollIntoView({ block: "nearest" });
}

/** Shows a step's column. The focus, if the tree has it, stays on its hypothesis where it can. */
function followInTree(level) {
  mark(all("#tree .level").slice(1), level);
  const shown = Math.min(level, levels.length - 1);
  const focused = one("#tree").contains(document.activeElement);
  const related = (node) => lineage(node).includes(active) || lineage(active).includes(node);
  activate(levels[shown].find(focused ? related : (node) => node.chosen) ?? levels[shown][0], focused);
  centre(active.element, one("#tree").parentElement);
  if (focused) active.element.scrollIntoView({ block: "nearest" });
}

/** Fills the tree. A click on a node hands its step to `chooseLevel`. */
function drawTree(chooseLevel) {
  const tree = one("#tree");
  const links = document.createElementNS(SVG, "svg");
  const root = { element: make("div.node.chosen", piece(data.target.pieces[0], "target")) };
  tree.style.setProperty("--depth", Math.max(...data.tree.map((column) => column.kept.length)));
  tree.append(links, make("div.level", make("h4", "start"), make("div.kept", root.element)));

  function grow(entry, level, kind) {
    const figure = make("small", fixed(entry.total, 2));
    const element = make(`button.node.${kind}`, piece(entry.piece, "target"), figure);
    const link = document.createElementNS(SVG, "path");
    const node = { ...entry, element, link, level, parent: levels[level - 1]?.[entry.parent] ?? root };
    element.tabIndex = -1;
    for (const event of ["pointermove", "focus"]) element.addEventListener(event, () => describe(node));
    element.addEventListener("click", () => {
      activate(node, true);
      holding(element, () => chooseLevel(level));
    });
    link.classList.add(kind);
    entry.chosen ? links.append(link) : links.prepend(link);
    return node;
  }

  data.tree.forEach(({ kept, pruned, others }, level) => {
    const alive = kept.map((n) => grow(n, level, n.chosen ? "chosen" : n.ends ? "ends" : "alive"));
    const lost = pruned.map((n) => grow(n, level, "pruned"));
    levels.push([...alive, ...lost]);
    tree.append(
      make(
        "div.level",
        make("h4", `step ${level + 1}`),
        make("div.kept", ...alive.map((node) => node.element)),
        make("div.lost", ...lost.map((node) => node.element)),
        make("small", others ? `and ${others.toLocaleString("en")} more` : ""),
      ),
    );
  });

  // The browser lays out the nodes. The curves follow them whenever the type changes size.
  new ResizeObserver(() => {
    const middle = (box) => box.offsetTop + box.offsetHeight / 2;
    const curves = levels.flat().map(({ element, parent: { element: from } }) => {
      const [x0, x1] = [from.offsetLeft + from.offsetWidth, element.offsetLeft];
      const [y0, y1, x] = [middle(from), middle(element), (x0 + x1) / 2];
      return `M${x0},${y0} C${x},${y0} ${x},${y1} ${x1},${y1}`;
    });
    levels.flat().forEach(({ link }, index) => link.setAttribute("d", curves[index]));
  }).observe(tree);
}
