// Plane geometry: SVG paths for strokes and small marks, and what lies nearest to the pointer.

import { UNIT } from "./viewport.js";

export const onScreen = ([x, y]) => [+(x * UNIT).toFixed(2), +(-y * UNIT).toFixed(2)];

export const pathOf = (strokes) => strokes.map((stroke) => `M${stroke.map(onScreen).join("L")}`).join("");

export const CROSS = [
  [
    [-1, -1],
    [1, 1],
  ],
  [
    [-1, 1],
    [1, -1],
  ],
];
export const ARROW = [
  [
    [-0.8, 0.9],
    [0.8, 0],
    [-0.8, -0.9],
  ],
];
export const DIAMOND = [
  [
    [1, 0],
    [0, 1],
    [-1, 0],
    [0, -1],
    [1, 0],
    [0, 1],
  ],
];
export const SQUARE = [
  [
    [1, 1],
    [-1, 1],
    [-1, -1],
    [1, -1],
    [1, 1],
    [-1, 1],
  ],
];

// Returns the strokes of `mark`, of radius `size`, at a point and turned to a heading.
export function stamp(mark, size, [x, y], [cos, sin] = [1, 0]) {
  return mark.map((stroke) => stroke.map(([a, b]) => [x + size * (a * cos - b * sin), y + size * (a * sin + b * cos)]));
}

// Returns the middle of a stroke, and its heading there.
export function middleOf(stroke) {
  const after = stroke.length >> 1;
  const [[x0, y0], [x1, y1]] = [stroke[after - 1], stroke[after]];
  const length = Math.hypot(x1 - x0, y1 - y0);
  return [stroke.length % 2 ? [x1, y1] : [(x0 + x1) / 2, (y0 + y1) / 2], [(x1 - x0) / length, (y1 - y0) / length]];
}

// Returns the position of the item with the least `distance`, if that is within `reach`.
export function nearest(items, distance, reach) {
  let best = null;
  items.forEach((item, position) => {
    const away = distance(item, position);
    if (away < reach) [best, reach] = [position, away];
  });
  return best;
}

export function boxOf(strokes) {
  const [xs, ys] = [0, 1].map((axis) => strokes.flat().map((point) => point[axis]));
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

export function distanceToStrokes([x, y], strokes) {
  let least = Infinity;
  for (const stroke of strokes) {
    for (let end = 1; end < stroke.length; end++) {
      const [x0, y0] = stroke[end - 1];
      const [across, up] = [stroke[end][0] - x0, stroke[end][1] - y0];
      const share = Math.min(Math.max(((x - x0) * across + (y - y0) * up) / (across ** 2 + up ** 2), 0), 1);
      least = Math.min(least, (x0 + share * across - x) ** 2 + (y0 + share * up - y) ** 2);
    }
  }
  return Math.sqrt(least);
}
