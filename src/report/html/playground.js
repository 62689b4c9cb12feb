// The controls of each playground, and what they show. Users' text is only ever set as text.

const TILE_SIZES = [1, 2, 3, 4, 8, 16, 32, 64], SKEWS = [-2, -1, 0, 1, 2, 3];

function element(tag, attributes, ...children) {
  const isDrawn = ["svg", "g", "circle", "rect", "path", "text", "title"].includes(tag);
  const made = isDrawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const permutations = items => items.length < 2 ? [items] : items.flatMap(first =>
  permutations(items.filter(item => item !== first)).map(rest => [first, ...rest]));

// The first iterations, numbered in the new order. The two innermost loops are rows and columns.
function drawCorner(nest, {positions, tiles}, broken) {
  const PITCH = 30, MARGIN = 16, statement = nest.statements[nest.drawn], depth = nest.loops.length;
  const side = [10, 4, 3][depth - 2], across = Math.min(side, 3);
  const offsets = at => nest.instances[at].point.map((value, loop) => value - statement.ranges[loop][0]);
  const shown = [...nest.instances.keys()]
    .filter(at => nest.instances[at].statement === statement && offsets(at).every(offset => offset < side))
    .sort((a, b) => positions[a] - positions[b]);
  const centres = new Map(), colours = new Map(), labels = new Map(), backs = [], dots = [];
  shown.forEach((at, rank) => {
    const [column, row, ...outer] = offsets(at).reverse(), span = side * PITCH + MARGIN;
    const panel = outer.reduceRight((number, offset) => number * side + offset, 0);
    const left = panel % across * span, top = Math.floor(panel / across) * span + MARGIN;
    const [x, y] = [left + (column + 0.5) * PITCH, top + (row + 0.5) * PITCH], tile = tiles[at].join();
    const fixed = nest.instances[at].point.slice(0, -2).map((value, loop) => `${nest.counters[loop]}=${value} `);
    const title = `${fixed.join("")}${nest.counters[depth - 2]}↓ ${nest.counters[depth - 1]}→`;
    labels.set(panel, element("text", {x: left + 2, y: top - 4}, title));
    centres.set(at, [x, y]);
    if (!colours.has(tile)) colours.set(tile, colours.size % 7);
    const box = {x: x - PITCH / 2, y: y - PITCH / 2, width: PITCH, height: PITCH, class: `t${colours.get(tile)}`};
    if (tile) backs.push(element("rect", box));
    dots.push(element("g", {class: "turn"}, element("title", {}, nest.instanceName(at)),
      element("circle", {cx: x, cy: y, r: 9}), element("text", {x, y}, rank + 1)));
  });
  const arrows = broken.filter(({source, sink}) => centres.has(source) && centres.has(sink)).map(({source, sink}) => {
    const [[x, y], [toX, toY]] = [source, sink].map(at => centres.get(at));
    const short = 1 - 10 / Math.hypot(toX - x, toY - y);
    return element("path", {class: "reversed", d: `M${x} ${y}l${(toX - x) * short} ${(toY - y) * short}`});
  });
  const [width, height] = [0, 1].map(axis => Math.max(4 * PITCH, ...[...centres.values()].map(centre => centre[axis] + PITCH)));
  const attributes = {class: "corner", role: "img", "aria-label": "The first iterations in the new order", width, viewBox: `0 0 ${width} ${height}`};
  return element("svg", attributes, ...backs, ...labels.values(), ...arrows, ...dots);
}

function missTable(nest, before, after) {
  const sum = counts => counts.reduce((all, one) => ({accesses: all.accesses + one.accesses, misses: all.misses + one.misses}));
  const line = (tag, cells) => element("tr", {}, ...cells.map(cell => element(tag, {}, cell)));
  const row = (name, old, {accesses, misses}) =>
    line("td", [name, accesses, misses, `${(100 * misses / Math.max(accesses, 1)).toFixed(1)}%`, old.misses]);
  const rows = nest.arrays.flatMap(({name, base}, at) => base === null ? [] : [row(name, before[at], after[at])]);
  const header = line("th", ["array", "accesses", "misses", "miss rate", "source's misses"]);
  return element("div", {class: "scroll"}, element("table", {}, header, ...rows, row("(all)", sum(before), sum(after))));
}

function verdict(nest, broken, expanded) {
  if (!broken.length) {
    const scalars = expanded.length ? ` with ${expanded.join(", ")} expanded, whose cells are not counted below` : "";
    return element("p", {class: "verdict good"}, `No dependence is broken at these sizes${scalars}.`);
  }
  const {source, sink, access, kind} = broken[0], [first, second] = [source, sink].map(at => nest.instanceName(at));
  return element("p", {class: "verdict bad"}, `Illegal: ${second} would precede ${first}, which breaks a${kind === "flow" ? "" : "n"} ${kind} `
    + `dependence on ${nest.elementName(sink, access)}. Accesses that run too early: ${broken.length}.`);
}

function copyable(text) {
  const code = element("pre", {class: "replay"}, text), button = element("button", {type: "button"}, "Copy");
  button.addEventListener("click", () => {
    getSelection().selectAllChildren(code);
    navigator.clipboard?.writeText(text).then(() => button.textContent = "Copied", () => {});
  });
  return element("div", {class: "copy"}, code, button);
}

function openPlayground(panel) {
  const nest = new Nest(JSON.parse(panel.dataset.nest)), {counters} = nest, loops = [...counters.keys()];
  const controls = element("div", {class: "controls"}), results = element("div", {"aria-live": "polite"});
  const choose = (name, values, initial, label = String) => {
    const select = element("select", {name}, ...values.map(value => element("option", {}, label(value))));
    select.selectedIndex = initial;
    controls.append(element("label", {}, `${name} `, select));
    return () => values[select.selectedIndex];
  };
  const order = choose("order", permutations(loops), 0, order => order.map(loop => counters[loop]).join(" "));
  const sizes = loops.map(loop => choose(`tile ${counters[loop]}`, TILE_SIZES, 0, size => size > 1 ? size : "none"));
  const skews = loops.map(inner => loops.slice(0, inner).map(outer =>
    choose(`skew ${counters[inner]} by ${counters[outer]}`, SKEWS, SKEWS.indexOf(0))));
  const choice = () => ({order: order(), sizes: sizes.map(size => size()), skews: skews.map(row => row.map(by => by()))});

  let before;
  const show = () => {
    const timeline = nest.reorder(choice()), broken = nest.broken(timeline), misses = nest.misses(timeline);
    const expanded = nest.arrays.filter((array, at) => array.private && nest.broken(timeline, at).length).map(array => array.name);
    const steps = nest.steps(choice(), expanded), schedule = `${nest.function}: ${steps.join("; ")}`;
    before ??= misses;
    results.replaceChildren(
      verdict(nest, broken, expanded),
      element("div", {class: "row"}, drawCorner(nest, timeline, broken), missTable(nest, before, misses)),
      steps.length ? copyable(`--schedule '${schedule.replaceAll("'", "'\\''")}'`) : "");
  };
  const key = `For ${nest.scope}, alone in an empty cache ${nest.cache.name}. The first iterations are numbered in the new order, `
    + "each colour is a tile, and red arrows are broken dependences.";
  panel.append(element("p", {class: "aside"}, key), controls, results);
  controls.addEventListener("change", show);
  show();
}

for (const panel of document.querySelectorAll(".playground")) {
  if (panel.open) openPlayground(panel);
  else panel.addEventListener("toggle", () => openPlayground(panel), {once: true});
}
