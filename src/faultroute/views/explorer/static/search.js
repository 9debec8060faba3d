// The search box. Each name found can be shown on the map, made an end of the message, or failed.

import { button, byId, html } from "./elements.js";
import { ask, latestOnly } from "./server.js";

export function offerSearch(names, { reveal, setEnd, toggleNode }) {
  const [box, list] = [byId("search"), byId("found")];

  const row = (place) =>
    html(
      "li",
      {},
      button(place.host === null ? names[place.node] : place.label, () => reveal(place.node), {
        class: "name",
        title: place.label,
      }),
      button("from", () => setEnd("source", place)),
      button("to", () => setEnd("target", place)),
      place.host === null ? button("fail", () => toggleNode(place.node), { title: "Fail or repair" }) : "",
    );

  async function search() {
    if (!box.value.trim()) return list.replaceChildren();
    const { found, more } = await ask("search", { text: box.value });
    const remark = more ? "More match; keep typing." : found.length ? "" : "Nothing has that name.";
    list.replaceChildren(...found.map(row), remark && html("li", { class: "quiet" }, remark));
  }

  box.addEventListener("input", latestOnly(search, list));
  box.addEventListener("keydown", (event) => event.key === "Enter" && list.querySelector(".name")?.click());
}
