// Keeps the page in step with /state. Every name is set as text, never as HTML.

import { allowDrawing } from "./drawing.js";

const STATE_MS = 500;
const FRAME_MS = 150;
const VERBS = { enter: "entered", loiter: "loiters in", cross: "crossed", seen: "seen in" };

const byId = (id) => document.getElementById(id);
const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function play(image, place) {
  while (true) {
    const next = new Image();
    next.src = `cameras/${place}/frame.jpg?at=${Date.now()}`;
    try {
      await next.decode();
      next.alt = "The camera's latest frame";
      image.replaceWith(next);
      image = next;
    } catch {
      await sleep(1000);
    }
    do await sleep(FRAME_MS);
    while (document.hidden);
  }
}

function chip(text, bad) {
  return Object.assign(document.createElement("li"), { textContent: text, className: bad ? "bad" : "" });
}

function showCamera(camera, place) {
  let section = byId("cameras").children[place];
  if (!section) {
    section = byId("cameras").appendChild(fromTemplate("camera"));
    allowDrawing(section);
    play(section.querySelector("img"), place);
  }
  section.querySelector(".name").textContent = camera.name;
  const signal = section.querySelector(".signal");
  signal.textContent = camera.signal === "ok" ? "live" : camera.signal;
  signal.classList.toggle("bad", camera.signal !== "ok");
  const totals = (line) => Object.entries(line.totals).map(([way, total]) => `${total} ${way}`).join(", ") || "0";
  section.querySelector(".places").replaceChildren(
    ...camera.zones.map((zone) => chip(`${zone.zone}: ${zone.count} ${zone.name}`, zone.alarm)),
    ...camera.lines.map((line) => chip(`${line.line}, ${line.name}: ${totals(line)}`, false)),
  );
}

function eventItem(event) {
  const item = fromTemplate("event");
  const what = [event.name, VERBS[event.type], event.zone ?? event.line, event.direction].join(" ");
  const when = event.time > 1e8 ? new Date(1000 * event.time).toLocaleString() : `at ${event.time.toFixed(1)} s`;
  item.id = `event-${event.id}`;
  item.querySelector("strong").textContent = event.type === "signal_lost" ? `Signal lost: ${event.reason}` : what;
  item.querySelector("span").textContent = `${event.camera}, ${when}`;
  for (const kind of ["snapshot", "clip"]) {
    const link = item.querySelector(`.${kind}`);
    link.href = `events/${encodeURIComponent(event.id)}/${kind}`;
    if (!event[kind]) link.remove();
    else if (kind === "snapshot") link.firstElementChild.src = link.href;
  }
  return item;
}

function showEvents(events) {
  byId("none").hidden = events.length > 0;
  if (byId("events").firstElementChild?.id !== `event-${events[0]?.id}`) {
    byId("events").replaceChildren(...events.map((event) => byId(`event-${event.id}`) ?? eventItem(event)));
  }
}

while (true) {
  try {
    const state = await (await fetch("state", { signal: AbortSignal.timeout(5000) })).json();
    state.cameras.forEach(showCamera);
    showEvents(state.events);
    byId("trouble").textContent = state.broker === "away" ? "The MQTT broker takes no events. They wait for it." : "";
  } catch {
    byId("trouble").textContent = "lmsdet does not answer. What is shown here is out of date.";
  }
  await sleep(STATE_MS);
}
