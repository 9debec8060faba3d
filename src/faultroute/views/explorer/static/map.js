// Nodes, routes and text, in SVG, where the server has put them.

import { byId, svg } from "./elements.js";
import {
  ARROW,
  DIAMOND,
  SQUARE,
  boxOf,
  distanceToStrokes,
  middleOf,
  nearest,
  onScreen,
  pathOf,
  stamp,
} from "./shapes.js";
import { UNIT } from "./viewport.js";

const REACH_PIXELS = 7;
const DASHES = ["none", "9 3", "3 2.5", "11 3 3 3"];

export class NetworkMap {
  constructor(network, viewport) {
    this.boxes = network.strokes.map(boxOf);
    Object.assign(this, { network, viewport, radius: 0.2, deadNodes: new Set(), inside: [], labels: new Map() });
    this.nodes = network.points.map((point, node) => circle(point, this.radius, network.hosts[node] ? "hosts" : ""));
    byId("nodes").append(...this.nodes);
  }

  // Returns {node}, {wire} or null.
  pick(point, { nodesOnly }) {
    const reach = REACH_PIXELS / this.viewport.scale;
    const away = ([x, y]) => Math.hypot(x - point[0], y - point[1]);
    const node = nearest(
      this.network.points,
      away,
      nodesOnly ? this.radius + 2 * reach : Math.max(this.radius, reach / 2),
    );
    if (node !== null) return { node };
    const near = ([left, bottom, right, top]) =>
      Math.max(left - point[0], point[0] - right, bottom - point[1], point[1] - top) < reach;
    const distance = (strokes, wire) => (near(this.boxes[wire]) ? distanceToStrokes(point, strokes) : Infinity);
    const wire = nodesOnly ? null : nearest(this.network.strokes, distance, reach);
    return wire === null ? null : { wire };
  }

  highlight(picked) {
    const { points, strokes } = this.network;
    const shapes = [];
    if (picked?.node !== undefined) shapes.push(circle(points[picked.node], this.ringRadius()));
    if (picked?.wire !== undefined) shapes.push(svg("path", { d: pathOf(strokes[picked.wire]) }));
    byId("pointer").replaceChildren(...shapes);
  }

  showDeadNodes(nodes) {
    this.deadNodes = new Set(nodes);
    this.markDeadNodes();
  }

  // Hops from number `hop` on are faint, as are all routes but the one at position `focus`, if that is set.
  showRoutes(routes, { source, target }, hop, focus) {
    const { points } = this.network;
    const ring = this.ringRadius();
    const marks = [circle(points[source], ring), svg("path", { d: pathOf(stamp(SQUARE, ring, points[target])) })];
    const marked = [];
    const trails = routes.map((route, position) => {
      const dimmed = focus !== null && focus !== position;
      const group = svg("g", { stroke: route.color, class: dimmed ? "dimmed" : "", "data-router": route.router });
      if (route.error) return group;
      route.trail.forEach((strokes, number) => group.append(this.arrow(strokes, position, number >= hop)));
      const at = points[route.nodes[Math.min(hop, route.hops)]];
      marked.push(at);
      const radius = ring + (3 * marked.filter((each) => each === at).length) / this.viewport.scale;
      const stopped = hop >= route.hops && route.nodes.at(-1) !== target;
      if (stopped) marks.push(svg("path", { d: pathOf(stamp(DIAMOND, 1.15 * radius, at)), stroke: route.color }));
      if (hop < route.hops) marks.push(svg("g", { stroke: route.color }, circle(at, radius)));
      return group;
    });
    byId("trails").replaceChildren(...trails);
    byId("marks").replaceChildren(...marks);
  }

  showLettering({ radius, size, inside, inside_size, labels }) {
    if (radius !== this.radius) this.nodes.forEach((node) => node.setAttribute("r", radius * UNIT));
    if (inside.length !== this.inside.length) {
      this.inside = inside.map((words, node) => text(words, this.network.points[node]));
      byId("inside").replaceChildren(...this.inside);
      this.markDeadNodes();
    }
    this.radius = radius;
    byId("nodes").style.strokeWidth = Math.min(1, this.viewport.scale / 20);
    byId("inside").style.fontSize = `${inside_size * UNIT}px`;
    byId("labels").style.fontSize = `${size * UNIT}px`;
    const stale = this.labels;
    this.labels = new Map();
    for (const label of labels) {
      const key = JSON.stringify(label);
      this.labels.set(
        key,
        stale.get(key) ?? byId("labels").appendChild(text(label.text, [label.x, label.y], label.upright)),
      );
      stale.delete(key);
    }
    stale.forEach((element) => element.remove());
  }

  arrow(strokes, position, ahead) {
    const line = pathOf(strokes);
    const heads = strokes.flatMap((stroke) => stamp(ARROW, 4 / this.viewport.scale, ...middleOf(stroke)));
    return svg(
      "g",
      { class: ahead ? "hop ahead" : "hop" },
      svg("path", { d: line, class: "casing" }),
      svg("path", { d: line, "stroke-dasharray": DASHES[position % DASHES.length] }),
      svg("path", { d: pathOf(heads), "stroke-width": 2 }),
    );
  }

  ringRadius() {
    return Math.max(this.radius, 3 / this.viewport.scale) + 4 / this.viewport.scale;
  }

  markDeadNodes() {
    for (const elements of [this.nodes, this.inside]) {
      elements.forEach((element, node) => element.classList.toggle("dead", this.deadNodes.has(node)));
    }
  }
}

function circle(point, radius, kind = "") {
  const [cx, cy] = onScreen(point);
  return svg("circle", { cx, cy, r: radius * UNIT, class: kind });
}

function text(words, point, upright = false) {
  const [x, y] = onScreen(point);
  return svg("text", upright ? { x, y, transform: `rotate(-90 ${x} ${y})` } : { x, y }, words);
}
