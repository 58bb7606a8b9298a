// A graph that the server has laid out, with zoom and drag.

import { h } from "../lib/dom.js";
import { redraw } from "../lib/redraw.js";
import { button, iconButton } from "./basics.js";

const [LEAST_ZOOM, LEAST_FIRST_ZOOM, MOST_ZOOM] = [0.05, 0.7, 1.6];
// Of a larger graph, only what is in sight or within a tile of it is drawn.
const [WHOLE_UP_TO, TILE] = [200, 300];
const paths = new WeakMap();
let sight = null;

function look(port) {
  const tiles = (start, size) => [Math.floor(start / port.zoom / TILE) - 1, Math.ceil((start + size) / port.zoom / TILE) + 1];
  const now = [tiles(port.scrollLeft, port.clientWidth), tiles(port.scrollTop, port.clientHeight)];
  if (String(now) !== String(sight)) redraw();
  sight = now;
}

function isInSight(graph, points) {
  const overlaps = ([first, last], axis) =>
    points.some((point) => point[axis] >= first * TILE) && points.some((point) => point[axis] <= last * TILE);
  return graph.nodes.length <= WHOLE_UP_TO || sight?.every(overlaps);
}

function path({ nodes, nodeSize: [width, height] }, [from, to, bends]) {
  let [x, y] = [nodes[from].at[0] + width, nodes[from].at[1] + height / 2];
  let text = `M${x} ${y}`;
  for (const stop of [...bends, nodes[to].at]) {
    const [left, level] = [stop[0], stop[1] + height / 2];
    const pull = left > x ? (left - x) / 2 : 60;
    text += `C${x + pull} ${y} ${left - pull} ${level} ${left - 2} ${level}`;
    text += stop === nodes[to].at ? "m-5 -4l5 4l-5 4" : `H${left + width}`;
    [x, y] = [left + width, level];
  }
  return text;
}

function edges(graph, selected) {
  if (!paths.has(graph)) paths.set(graph, graph.edges.map((edge) => path(graph, edge)));
  const all = paths.get(graph);
  const touches = ([from, to]) => graph.nodes[from].id === selected || graph.nodes[to].id === selected;
  const shows = ([from, to, bends]) => isInSight(graph, [graph.nodes[from].at, ...bends, graph.nodes[to].at]);
  return h("svg.edges", { width: graph.size[0], height: graph.size[1], "aria-hidden": true },
    h("path.all", { d: all.filter((_, at) => shows(graph.edges[at])).join("") }),
    h("path.near", { d: all.filter((_, at) => touches(graph.edges[at])).join("") }));
}

const fitting = (port, [width, height]) => Math.min(1, (port.clientWidth - 2) / width, (port.clientHeight - 2) / height);

function zoomTo(port, wanted) {
  const zoom = Math.min(MOST_ZOOM, Math.max(LEAST_ZOOM, wanted));
  const ratio = zoom / (port.zoom ?? zoom);
  const [x, y] = [port.clientWidth / 2, port.clientHeight / 2];
  const target = [(port.scrollLeft + x) * ratio - x, (port.scrollTop + y) * ratio - y];
  port.style.setProperty("--zoom", (port.zoom = zoom));
  port.scrollTo(...target);
}

/** Moves the view only when the user has changed the shape or the selection, never for an update. */
function settle(port, graph, selected) {
  if (!port.clientWidth) return;
  const shape = `${graph.size} ${Boolean(selected)}`;
  if (port.shape === shape && port.selected === selected) return;
  if (port.shape !== shape && !port.zoomedByHand) zoomTo(port, Math.max(LEAST_FIRST_ZOOM, fitting(port, graph.size)));
  const node = graph.nodes.find((each) => each.id === selected) ?? (!port.shape && graph.nodes[0]);
  Object.assign(port, { shape, selected });
  if (!node) return;
  const [x, y] = node.at.map((start, axis) => (start + graph.nodeSize[axis] / 2) * port.zoom);
  const isOutside = (at, start, size, margin) => at < start + margin || at > start + size - margin;
  if (isOutside(x, port.scrollLeft, port.clientWidth, 90)) port.scrollLeft = x - port.clientWidth / 2;
  if (isOutside(y, port.scrollTop, port.clientHeight, 30)) port.scrollTop = y - port.clientHeight / 2;
}

export function canvas(graph, drawNode, { selected, tools, boxTitle } = {}) {
  const zoomBy = (next) => (event) => {
    const port = event.target.closest(".canvas").querySelector(".port");
    port.zoomedByHand = true;
    zoomTo(port, next(port));
    look(port);
  };
  const port = {
    tabindex: 0,
    role: "group",
    "aria-label": "Graph",
    after(element) {
      settle(element, graph, selected);
      look(element);
    },
    onscroll: (event) => look(event.target),
    onpointermove(event) {
      if (event.buttons === 1 && event.pointerType === "mouse") this.scrollBy(-event.movementX, -event.movementY);
    },
    onwheel(event) {
      if (!event.ctrlKey) return;
      event.preventDefault();
      zoomBy((element) => element.zoom * Math.exp(-event.deltaY / 300))(event);
    },
  };
  const place = (node) =>
    h("div.place", { key: node.id, class: node.id === selected && "selected", style: px({ left: node.at[0], top: node.at[1] }) },
      drawNode(node));
  const corners = ({ at, size }) => [at, at.map((start, axis) => start + size[axis])];
  const box = ({ id, at: [left, top], size: [width, height] }) => h("div.box", { key: id, style: px({ left, top, width, height }) }, boxTitle?.(id));
  const sizes = { "--width": graph.size[0], "--height": graph.size[1] };
  const nodeSizes = { "--node-width": graph.nodeSize[0], "--node-height": graph.nodeSize[1] };
  return h("div.canvas.card", {},
    tools,
    h("div.port", port,
      h("div.extent", { style: px({ ...sizes, ...nodeSizes }) },
        h("div.sheet", {},
          graph.boxes.filter((each) => isInSight(graph, corners(each))).map(box),
          edges(graph, selected),
          graph.nodes.filter((node) => isInSight(graph, [node.at])).map(place)))),
    h("div.zoom", {},
      iconButton("minus", "Zoom out", zoomBy((element) => element.zoom / 1.25)),
      button("Fit", zoomBy((element) => fitting(element, graph.size)), { kind: "quiet" }),
      iconButton("plus", "Zoom in", zoomBy((element) => element.zoom * 1.25))));
}

const px = (values) => Object.fromEntries(Object.entries(values).map(([name, value]) => [name, `${value}px`]));

export const nodeText = (title, detail) => h("span.node-text", {}, h("b", {}, title), h("small", {}, detail));
