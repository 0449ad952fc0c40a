
const graph = (() => {
  const width = 210, height = 40, canvas = byId("graph"), drawing = byId("drawing");
  const layout = new dagre.graphlib.Graph().setGraph({ nodesep: 20, ranksep: 20, ranker: "tight-tree" }).setDefaultEdgeLabel(() => ({}));
  page.layers.forEach((layer, i) => {
    layout.setNode(String(i), { width, height });
    for (const from of layer.from) layout.setEdge(String(from), String(i));
  });
  dagre.layout(layout);

  const path = layout.edges().map((edge) => "M" + layout.edge(edge).points.map(({ x, y }) => `${x},${y}`).join("L")).join("");
  drawing.append(svg("path", { class: "edge", d: path }));

  const clipped = (text, most) => (text.length > most ? "…" + text.slice(1 - most) : text);
  const workOf = (layer) => sum(layer.ops, (op) => op.flops), most = greatest(page.layers, workOf) || 1;
  page.layers.forEach((layer, i) => {
    const { x, y } = layout.node(String(i));
    const main = layer.ops.reduce((best, op) => (op.flops > best.flops ? op : best), layer.ops[0]);
    const kind = layer.port ?? main.kind + (layer.ops.length > 1 ? ` +${layer.ops.length - 1}` : "") + " " + layer.ops.at(-1).type.replace(/^\w+/, "");
    Object.assign(layer, { x, y });
    layer.node = svg("g", { class: layer.port ? "layer port" : "layer", transform: `translate(${x - width / 2},${y - height / 2})` },
      svg("title", {}, layer.name),
      svg("rect", { class: "box", width, height, rx: layer.port ? 14 : 4 }),
      svg("rect", { class: "heat", y: height - 3, width: (width * workOf(layer)) / most, height: 3 }),
      svg("text", { x: 12, y: 16 }, clipped(brief(layer.name), 26)),
      svg("text", { class: "kind", x: 12, y: 31 }, kind.length > 33 ? kind.slice(0, 32) + "…" : kind));
    layer.ops.forEach((op, j) => {
      const share = height / layer.ops.length;
      if (op.device) layer.node.append(svg("rect", { y: j * share, width: 5, height: share, fill: colourOf(op.device) }));
    });
    layer.node.addEventListener("click", () => choose(layer));
    drawing.append(layer.node);
  });

  // The view is the point of the drawing at the canvas's middle, and its magnification.
  const view = { x: 0, y: 0, scale: 1 };
  const frame = () => canvas.getBoundingClientRect();
  function look(change) {
    Object.assign(view, change);
    drawing.setAttribute("transform", `translate(${frame().width / 2},${frame().height / 2}) scale(${view.scale}) translate(${-view.x},${-view.y})`);
  }
  function zoom(factor, dx = 0, dy = 0) {
    const scale = Math.min(Math.max(view.scale * factor, 0.002), 4), shift = 1 / view.scale - 1 / scale;
    look({ scale, x: view.x + dx * shift, y: view.y + dy * shift });
  }
  function showAll() {
    const { width, height } = layout.graph();
    look({ x: width / 2, y: height / 2, scale: Math.min((0.95 * frame().width) / width, (0.95 * frame().height) / height, 1) });
  }
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const box = frame();
    zoom(Math.exp(-event.deltaY / 400), event.clientX - box.left - box.width / 2, event.clientY - box.top - box.height / 2);
  }, { passive: false });
  canvas.addEventListener("pointermove", (event) => {
    if (event.buttons) look({ x: view.x - event.movementX / view.scale, y: view.y - event.movementY / view.scale });
  });
  byId("zoom-in").addEventListener("click", () => zoom(1.5));
  byId("zoom-out").addEventListener("click", () => zoom(1 / 1.5));
  byId("zoom-all").addEventListener("click", showAll);
  new ResizeObserver(() => look({})).observe(canvas);

  function choose(layer) {
    for (const other of page.layers) other.node.classList.toggle("chosen", other === layer);
    const lines = layer.ops.map((op) => html("p", {}, [op.kind, op.type, flops(op.flops), op.device, op.reason, decibels(op.sqnr)].filter(Boolean).join(" · ")));
    byId("details").replaceChildren(html("strong", {}, layer.name), ...(layer.port ? [html("p", {}, layer.port)] : lines));
    byId("details").hidden = false;
  }
  function goTo(layer) {
    choose(layer);
    look({ x: layer.x, y: layer.y, scale: Math.max(view.scale, 0.8) });
  }

  let matches = [], place = 0;
  function step(by) {
    place = matches.length && (place + by + matches.length) % matches.length;
    byId("found").textContent = !query() ? "" : matches.length ? `${place + 1} of ${matches.length}` : "none";
    if (matches.length) goTo(matches[place]);
  }
  byId("search").addEventListener("input", () => {
    matches = page.layers.filter((layer) => query() && (fits(layer.name) || layer.ops.some((op) => fits(op.name, op.kind))));
    for (const layer of page.layers) layer.node.classList.toggle("match", matches.includes(layer));
    step(-place);
  });
  byId("search").addEventListener("keydown", (event) => event.key === "Enter" && step(event.shiftKey ? -1 : 1));

  showAll();
  if (view.scale < 0.7) look({ scale: 0.9, x: page.layers[0].x, y: frame().height / 2 / 0.9 - 12 });
  return { goTo };
})();
