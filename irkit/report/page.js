"use strict";

const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];

function setUpTheme() {
  byId("theme").addEventListener("click", () => {
    const root = document.documentElement;
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  });
}

function setUpTips() {
  const tip = byId("tip");
  document.addEventListener("pointermove", (event) => {
    const mark = event.target.closest?.("[data-tip], .strip [data-dispatch]");
    tip.hidden = !mark;
    if (!mark) return;
    const index = mark.dataset.dispatch;
    const kernel = () => byId(`about-${index}`).content.querySelector("h2").textContent;
    tip.textContent = mark.dataset.tip ?? `#${index} ${kernel()}`;
    const left = Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20);
    tip.style.translate = `${Math.max(0, left)}px ${event.clientY + 16}px`;
  });
}

/** Zooming and panning. Gives a function that brings a node into view. */
function setUpGraph() {
  const svg = byId("dispatch-graph");
  const canvas = svg.parentElement;
  const { width, height } = svg.viewBox.baseVal;
  let scale = 1;

  function centreOn(x, y) {
    const view = canvas.getBoundingClientRect();
    canvas.scrollBy(x - view.left - canvas.clientWidth / 2, y - view.top - canvas.clientHeight / 2);
  }

  function zoomTo(wanted) {
    const view = canvas.getBoundingClientRect();
    const old = svg.getBoundingClientRect();
    const across = (view.left + canvas.clientWidth / 2 - old.left) / old.width;
    const down = (view.top + canvas.clientHeight / 2 - old.top) / old.height;
    scale = Math.min(2, Math.max(0.02, wanted));
    Object.assign(svg.style, { width: `${width * scale}px`, height: `${height * scale}px` });
    svg.classList.toggle("distant", scale < 0.4);
    const now = svg.getBoundingClientRect();
    centreOn(now.left + across * now.width, now.top + down * now.height);
  }

  function reveal(node) {
    const [view, box] = [canvas, node].map((each) => each.getBoundingClientRect());
    const isInside =
      box.top >= view.top && box.bottom <= view.bottom && box.left >= view.left && box.right <= view.right;
    if (!isInside) centreOn(box.left + box.width / 2, box.top + box.height / 2);
  }

  const fitting = () => Math.min(1, canvas.clientWidth / width, canvas.clientHeight / height);
  const zooms = { in: () => scale * 1.4, out: () => scale / 1.4 };
  zooms.fit = () => (scale === Math.max(0.02, fitting()) ? 1 : fitting());
  for (const button of all("[data-zoom]")) {
    button.addEventListener("click", () => zoomTo(zooms[button.dataset.zoom]()));
  }
  canvas.addEventListener(
    "wheel",
    (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      zoomTo(scale * Math.exp(-event.deltaY / 300));
    },
    { passive: false },
  );
  canvas.addEventListener("pointerdown", (event) => {
    const isBackground = event.target === svg && event.pointerType === "mouse";
    if (isBackground) svg.setPointerCapture(event.pointerId);
  });
  svg.addEventListener("pointermove", (event) => {
    if (svg.hasPointerCapture(event.pointerId)) canvas.scrollBy(-event.movementX, -event.movementY);
  });

  zoomTo(Math.max(0.8, Math.min(1, canvas.clientWidth / width)));
  // The longest path runs straight down to the last node, so a wide graph starts there.
  const last = svg.lastElementChild.getBoundingClientRect();
  centreOn(last.left + last.width / 2, 0);
  canvas.scrollTop = 0;
  return reveal;
}

/** A dispatch that is opened anywhere is marked everywhere, and its address can be shared. */
function setUpInspector(reveal) {
  const opened = byId("opened");
  let current = null;

  function open(index) {
    const template = byId(`about-${index}`);
    current = template ? index : null;
    for (const mark of all(".selected")) mark.classList.remove("selected");
    opened.hidden = !template;
    byId("costliest").hidden = Boolean(template);
    byId("inspector").classList.toggle("open", Boolean(template));
    history.replaceState(null, "", template ? `#dispatch-${index}` : "#");
    if (!template) return;
    opened.replaceChildren(template.content.cloneNode(true));
    for (const line of opened.querySelectorAll("pre > div")) {
      line.replaceWith(highlighted(line.textContent));
    }
    byId("inspector").scrollTop = 0;
    const marks = all(`[data-dispatch="${index}"], [data-from="${index}"], [data-to~="${index}"]`);
    for (const mark of marks) mark.classList.add("selected");
    reveal(marks.find((mark) => mark.classList.contains("node")));
  }

  function step(by) {
    const next = current === null ? 0 : current + by;
    if (by === 0) open(null);
    else if (byId(`about-${next}`)) open(next);
  }

  document.addEventListener("click", (event) => {
    const { dispatch, step: by } = event.target.closest("[data-dispatch], [data-step]")?.dataset ?? {};
    if (dispatch) open(Number(dispatch));
    else if (by) step(Number(by));
  });
  document.addEventListener("keydown", (event) => {
    const by = { j: 1, k: -1, Escape: 0 }[event.key];
    const isPlain = !event.target.matches("input") && !event.ctrlKey && !event.metaKey;
    if (by !== undefined && isPlain) step(by);
  });

  function followAddress() {
    const linked = location.hash.match(/^#dispatch-(\d+)$/);
    if (linked) open(Number(linked[1]));
  }
  addEventListener("hashchange", followAddress);
  followAddress();
}

setUpTheme();
setUpTips();
setUpTables();
setUpPasses();
if (byId("dispatch-graph")) setUpInspector(setUpGraph());
