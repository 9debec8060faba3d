// Panning and zooming, and telling a click from a drag. Points are in the layout's units, with y up.

// SVG coordinates are this many times the layout's, since browsers set very small fonts badly.
export const UNIT = 40;

const LARGEST_FIT = 80;
const LARGEST_SCALE = 400;
const DRAG_PIXELS = 4;
const SETTLE_MILLISECONDS = 120;

export class Viewport {
  constructor(element, bounds, { onClick, onHover, onZoom }) {
    this.element = element;
    this.bounds = bounds;
    this.onZoom = onZoom;
    this.roundsLeft = 4;
    let press = null;
    element.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      press = { x: event.clientX, y: event.clientY, center: this.center, dragged: false };
      element.setPointerCapture(event.pointerId);
    });
    element.addEventListener("pointermove", (event) => {
      if (!press) return onHover(this.pointAt(event), event);
      const [right, down] = [event.clientX - press.x, event.clientY - press.y];
      press.dragged ||= Math.hypot(right, down) > DRAG_PIXELS;
      if (press.dragged) this.show([press.center[0] - right / this.scale, press.center[1] + down / this.scale]);
    });
    element.addEventListener("pointerup", (event) => {
      if (press && !press.dragged) onClick(this.pointAt(event), event);
      press = null;
    });
    element.addEventListener("pointercancel", () => (press = null));
    element.addEventListener("pointerleave", (event) => onHover(null, event));
    element.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY / 400), this.pointAt(event));
    });
    this.fit();
    new ResizeObserver(() => (this.fitted ? this.fit() : this.show(this.center))).observe(element);
  }

  // Makes room for the labels, which then shift, so it takes a few rounds. After those the map keeps still.
  include(bounds) {
    if (!this.fitted || this.roundsLeft <= 0) return;
    const before = this.scale;
    this.bounds = bounds;
    this.fit();
    this.roundsLeft = Math.abs(this.scale / before - 1) < 0.02 ? 0 : this.roundsLeft - 1;
  }

  fit() {
    const [[left, bottom], [right, top]] = this.bounds;
    this.show([(left + right) / 2, (bottom + top) / 2], this.fittingScale());
    this.fitted = true;
  }

  fittingScale() {
    const [[left, bottom], [right, top]] = this.bounds;
    const { clientWidth, clientHeight } = this.element;
    return Math.min((clientWidth - 24) / (right - left), (clientHeight - 24) / (top - bottom), LARGEST_FIT);
  }

  zoom(factor, fixed = this.center) {
    const scale = Math.min(Math.max(this.scale * factor, this.fittingScale() / 2), LARGEST_SCALE);
    this.show(
      fixed.map((value, axis) => value + ((this.center[axis] - value) * this.scale) / scale),
      scale,
    );
  }

  show(center, scale = this.scale) {
    if (this.scale && scale !== this.scale) this.settle();
    Object.assign(this, { center, scale, fitted: false });
    const [width, height] = [this.element.clientWidth / scale, this.element.clientHeight / scale];
    const box = [center[0] - width / 2, -center[1] - height / 2, width, height].map((value) => value * UNIT);
    for (const layer of this.element.querySelectorAll("svg")) layer.setAttribute("viewBox", box.join(" "));
    this.onMove?.();
  }

  settle() {
    clearTimeout(this.settling);
    this.element.setAttribute("aria-busy", "true");
    this.settling = setTimeout(() => {
      this.onZoom();
      this.element.setAttribute("aria-busy", "false");
    }, SETTLE_MILLISECONDS);
  }

  pointAt(event) {
    const box = this.element.getBoundingClientRect();
    const [right, down] = [event.clientX - box.x - box.width / 2, event.clientY - box.y - box.height / 2];
    return [this.center[0] + right / this.scale, this.center[1] - down / this.scale];
  }
}
