// Asking the server, which does all routing and layout.

import { byId } from "./elements.js";

export async function ask(topic, question = {}) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(question) };
  const response = await fetch(`api/${topic}`, request).catch(() => {
    throw new Error("The explorer has stopped. Start it again from the command line.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

export function report(problem) {
  byId("problem").textContent = problem;
  byId("problem").hidden = !problem;
}

// Returns a function that starts `work`, or has it run once more if it is running. Dragging a slider thus never
// queues up stale questions. `element` is marked busy meanwhile.
export function latestOnly(work, element) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    element.setAttribute("aria-busy", "true");
    while (wanted) {
      wanted = false;
      await work().catch((error) => report(error.message));
    }
    running = false;
    element.setAttribute("aria-busy", "false");
  };
}
