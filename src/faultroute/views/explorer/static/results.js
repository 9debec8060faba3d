// The routers' cards, side by side, with the stepper above them and the command below.

import { byId, counted, html } from "./elements.js";

const COPY = "Copy command";

export class Results {
  // `onChange` is called when the hop or the focus moves.
  constructor(names, onChange) {
    Object.assign(this, { names, onChange, routes: [], hop: Infinity, focus: null });
    byId("hop").addEventListener("input", (event) => this.stepTo(event.target.valueAsNumber));
    byId("first").addEventListener("click", () => this.stepTo(0));
    byId("back").addEventListener("click", () => this.stepTo(byId("hop").valueAsNumber - 1));
    byId("forward").addEventListener("click", () => this.stepTo(this.hop + 1));
    byId("cards").addEventListener("pointerleave", () => this.focusOn(null));
    byId("copy").addEventListener("click", copyCommand);
  }

  show(routes, command) {
    const walks = (list) => JSON.stringify(list.map((route) => route.nodes));
    if (walks(routes) !== walks(this.routes)) this.hop = Infinity;
    this.routes = routes;
    byId("command").textContent = command;
    Object.assign(byId("copy"), { textContent: COPY, disabled: !command });
    this.stepTo(this.hop);
  }

  stepTo(wanted) {
    const longest = Math.max(0, ...this.routes.map((route) => route.hops ?? 0));
    const hop = Math.min(Math.max(wanted, 0), longest);
    this.hop = hop === longest ? Infinity : hop;
    Object.assign(byId("hop"), { max: longest, value: hop });
    byId("hop-shown").textContent = `hop ${hop} of ${longest}`;
    byId("first").disabled = byId("back").disabled = hop === 0;
    byId("forward").disabled = hop === longest;
    const cards = this.routes.map((route, position) => this.card(route, position));
    byId("cards").replaceChildren(...(cards.length ? cards : [html("p", { class: "quiet" }, "Tick a router.")]));
    for (const stop of byId("cards").querySelectorAll(".here")) {
      const card = stop.closest(".card");
      card.scrollTop = stop.getBoundingClientRect().bottom - card.getBoundingClientRect().bottom + 8;
    }
    this.onChange();
  }

  focusOn(position) {
    if (position === this.focus) return;
    this.focus = position;
    this.onChange();
  }

  card(route, position) {
    const body = route.error ? [html("p", { class: "error" }, route.error)] : this.account(route);
    const card = html("article", { class: "card" }, html("h3", {}, route.router), ...body);
    card.style.setProperty("--color", route.color);
    card.addEventListener("pointerenter", () => this.focusOn(position));
    return card;
  }

  account(route) {
    const delivered = route.outcome === "delivered";
    const stops = route.nodes.map((node, hop) =>
      html("li", { class: hop === this.hop ? "here" : "", title: route.path[hop] }, html("span", {}, this.names[node])),
    );
    const leaving = `leaves ${this.names[route.nodes[this.hop]]} by port ${route.ports[this.hop]}`;
    return [
      html(
        "p",
        {},
        html("span", { class: delivered ? "outcome" : "outcome failed" }, route.outcome),
        ` ${delivered ? "in" : "after"} ${counted(route.hops, "hop")}`,
        html("span", { class: "quiet" }, route.shortest === null ? "" : `; the shortest has ${route.shortest}`),
      ),
      html("p", { class: "quiet" }, this.hop < route.hops ? leaving : (route.reason ?? "")),
      html("ol", {}, ...stops),
    ];
  }
}

async function copyCommand() {
  try {
    await navigator.clipboard.writeText(byId("command").textContent);
    byId("copy").textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(byId("command"));
    byId("copy").textContent = "Press Ctrl-C";
  }
}
