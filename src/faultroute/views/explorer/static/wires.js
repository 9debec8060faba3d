// Wires and their faults. There can be tens of thousands, so they go on two canvases: live ones below, damage above.

import { byId } from "./elements.js";
import { CROSS, middleOf, stamp } from "./shapes.js";

export const CONDITIONS = ["whole", "thinned", "cut", "idle"];

const GRAY = "#7b8794";
const MANY_WIRES = 2500;
const MOST_COVERED = 150;
const MOST_CROSSES = 400;

export class Wires {
  constructor(network, viewport) {
    Object.assign(this, { network, viewport, load: null, hidden: new Set(), covered: [], counted: [] });
    this.damaged = { thinned: [], cut: [], idle: [] };
    this.redraw();
  }

  showFaults(conditions) {
    this.damaged = { thinned: [], cut: [], idle: [] };
    conditions.forEach((code, wire) => this.damaged[CONDITIONS[code]]?.push(wire));
    // Many wires are slow to draw again, so among those a few newly dead ones are only painted over.
    const dead = [...this.damaged.cut, ...this.damaged.idle];
    this.covered = dead.filter((wire) => !this.hidden.has(wire));
    const revived = dead.length - this.covered.length < this.hidden.size;
    if (revived || this.covered.length > (conditions.length > MANY_WIRES ? MOST_COVERED : 0)) {
      Object.assign(this, { hidden: new Set(dead), covered: [] });
      this.drawLive();
    }
    this.drawDamage();
  }

  showLoad(load) {
    this.load = load;
    this.drawLive();
    this.drawDamage();
  }

  // In a crowd, a cable count needs a line that stands out.
  showCounted(wires) {
    if (String(wires) === String(this.counted)) return;
    this.counted = wires;
    this.drawDamage();
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.drawLive();
      this.drawDamage();
    });
  }

  drawLive() {
    const { strokes, shades, opacity } = this.network;
    const draw = this.blank(byId("wires"));
    const shown = [...strokes.keys()].filter((wire) => !this.hidden.has(wire));
    if (!this.load) return draw(this.strokesOf(shown), { color: GRAY, opacity: Math.max(opacity, 0.15) });
    const {
      peaks,
      range: [least, most],
    } = this.load;
    const byShade = shades.map(() => []);
    for (const wire of shown) {
      byShade[Math.round(Math.max(0, Math.min(1, (peaks[wire] - least) / (most - least))) * (shades.length - 1))].push(
        wire,
      );
    }
    byShade.forEach((wires, shade) => {
      const width = opacity ** 0.7 * (1.2 + 3.3 * (shade / (shades.length - 1)) ** 2);
      draw(this.strokesOf(wires), { color: shades[shade], width });
    });
  }

  drawDamage() {
    const { opacity } = this.network;
    const draw = this.blank(byId("damage"));
    const [thinned, cut, idle] = CONDITIONS.slice(1).map((condition) => this.strokesOf(this.damaged[condition]));
    const few = cut.length <= MOST_CROSSES;
    if (!this.load) draw(this.strokesOf(this.counted.filter((wire) => !this.hidden.has(wire))), { color: GRAY });
    draw(this.strokesOf(this.covered), { color: "white", width: 2 });
    draw(idle, { color: GRAY, opacity, dashes: [1, 3] });
    draw(thinned, {});
    draw(cut, { opacity: few ? 1 : opacity, dashes: [4, 3] });
    const size = Math.min(4 / this.viewport.scale, 0.5);
    if (few)
      draw(
        cut.flatMap((stroke) => stamp(CROSS, size, middleOf(stroke)[0])),
        { width: 2 },
      );
  }

  strokesOf(wires) {
    return wires.flatMap((wire) => this.network.strokes[wire]);
  }

  // Clears a canvas, and returns a function that draws strokes on it.
  blank(canvas) {
    const { center, scale } = this.viewport;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    return (strokes, { color = "black", opacity = 1, width: lineWidth = 1, dashes = [] }) => {
      Object.assign(pen, { strokeStyle: color, globalAlpha: opacity, lineWidth });
      pen.setLineDash(dashes);
      for (const stroke of strokes) {
        pen.beginPath();
        for (const [x, y] of stroke)
          pen.lineTo(width / 2 + (x - center[0]) * scale, height / 2 - (y - center[1]) * scale);
        pen.stroke();
      }
    };
  }
}
