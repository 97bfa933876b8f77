// The review page. Only the cards in view exist as elements, so their number hardly matters.
// Names go into the page as text nodes, never as markup.

const TILE_WIDTH = 128, CAPTION = 42, GAP = 10;
const $ = (id) => document.getElementById(id);
const idOf = (item) => `${item.record}/${item.track ?? ""}`;

const cards = new Map();
const tiles = new Map();
let files = [], species = [], listed = [], position = 0, columns = 1, rowHeight = 1;
let view = null, wantedView = {}, saving = Promise.resolve();

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function shape(tag, attributes) {
  const made = document.createElementNS($("frame").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

const colour = (name) => species.find((one) => one.name === name)?.colour ?? "#d9dee3";
const dot = (name) => element("i", { className: "dot", style: `background:${colour(name)}` });
const clock = (seconds) => new Date(seconds * 1000).toISOString().slice(seconds < 3600 ? 14 : 11, 21);
const selected = () => cards.get(listed[position] && idOf(listed[position]));

async function ask(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server has stopped. Start mmfs-marine review again and open its new address.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function complain(message) {
  $("error").textContent = message;
  $("error").hidden = !message;
}

// The list of cards

function relist() {
  const show = $("show").value, only = $("only").value;
  const wanted = (card) =>
    (show === "all" || card.verdict === "undecided") && (!only || card.species === only);
  listed = show === "files" ? files : [...cards.values()].filter(wanted);
  $("only").disabled = show === "files";
  drawGrid();
  select(0);
}

function makeTile(item) {
  const path = item.track ? `${item.record}/${item.track}` : item.record;
  const tile = element("div", {}, element("img", { src: `tiles/${path}.jpg`, alt: "" }));
  tile.append(element("p"), element("p"));
  tile.onclick = () => select(listed.indexOf(item));
  return $("grid").appendChild(tile);
}

function fillTile(tile, item, isSelected) {
  const [, name, note] = tile.children;
  tile.className = `tile ${item.verdict ?? ""} ${isSelected ? "selected" : ""}`;
  tile.title = item.species ?? item.name;
  name.replaceChildren(...(item.track ? [dot(item.species), item.species] : [item.name]));
  if (!item.track) return;
  const length = item.frames > 1 ? ` · ${item.frames} frames` : "";
  note.textContent = item.verdict === "undecided" ? item.certainty.toFixed(2) + length : item.verdict;
}

function drawGrid() {
  const { clientWidth, clientHeight, scrollTop } = $("scroller");
  columns = Math.max(1, Math.floor((clientWidth - GAP) / (TILE_WIDTH + GAP)));
  const step = (clientWidth - GAP) / columns;
  rowHeight = step + CAPTION;
  $("grid").style.height = `${Math.ceil(listed.length / columns) * rowHeight + GAP}px`;
  const first = Math.max(0, Math.floor(scrollTop / rowHeight) - 1) * columns;
  const inView = listed.slice(first, first + (Math.ceil(clientHeight / rowHeight) + 3) * columns);
  for (const [item, tile] of tiles) {
    if (inView.includes(item)) continue;
    tile.remove();
    tiles.delete(item);
  }
  inView.forEach((item, offset) => {
    const index = first + offset;
    if (!tiles.has(item)) tiles.set(item, makeTile(item));
    fillTile(tiles.get(item), item, index === position);
    Object.assign(tiles.get(item).style, {
      left: `${GAP + (index % columns) * step}px`,
      top: `${GAP + Math.floor(index / columns) * rowHeight}px`,
      width: `${step - GAP}px`,
      height: `${rowHeight - GAP}px`,
    });
  });
}

function select(index, frame) {
  position = Math.max(0, Math.min(index, listed.length - 1));
  const scroller = $("scroller"), top = Math.floor(position / columns) * rowHeight;
  const lowest = top + rowHeight + GAP - scroller.clientHeight;
  scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, lowest));
  drawGrid();
  for (const id of ["confirm", "reject", "rename"]) $(id).disabled = !selected();
  const item = listed[position];
  if (item) showFrame(item.record, frame ?? item.box?.[0] ?? 0);
}

// Select a card, widening the list if its filters hide it.
function reveal(card, frame) {
  if (!listed.includes(card)) {
    [$("show").value, $("only").value] = ["all", ""];
    listed = [...cards.values()];
    drawGrid();
  }
  select(listed.indexOf(card), frame);
}

// The frame

async function showFrame(record, frame) {
  const ticket = wantedView = { record, frame };
  const loaded = await ask(`views/${record}/${frame}`).catch((error) => complain(error.message));
  if (!loaded || ticket !== wantedView) return;
  view = { ...loaded, kept: Object.keys(loaded.times).map(Number) };
  drawFrame();
}

function drawFrame() {
  const { record, frame, width, height, kept } = view;
  const href = `frames/${record}/${frame}.jpg`, shown = $("frame").querySelector("image");
  const picture = shown?.getAttribute("href") === href ? shown : shape("image", { href, width, height });
  const area = ({ xyxy: [x1, y1, x2, y2] }) => (x2 - x1) * (y2 - y1);
  // Small boxes lie on top, so that each can be clicked.
  const boxes = view.boxes.sort((a, b) => area(b) - area(a)).flatMap(({ track, xyxy }) => {
    const card = cards.get(idOf({ record, track }));
    if (!card) return [];
    const look = `${card.verdict} ${card === selected() ? "selected" : ""}`;
    const box = shape("rect", { ...rectangle(xyxy), stroke: colour(card.species), class: look });
    box.dataset.card = idOf(card);
    box.appendChild(shape("title", {})).append(`${card.species}, ${card.verdict}`);
    return [box];
  });
  $("frame").setAttribute("viewBox", `0 0 ${width} ${height}`);
  $("frame").replaceChildren(picture, ...boxes);
  $("where").textContent = view.file + (view.is_video ? ` · ${clock(view.times[frame])} · frame ${frame}` : "");
  Object.assign($("scrub"), { hidden: !view.is_video, max: kept.length - 1, value: kept.indexOf(frame) });
  const counts = view.counts.map((count) =>
    element("button", { title: "Go to its frame", onclick: () => showFrame(record, count.frame) },
      dot(count.species), `${count.species} ${count.maxn}`));
  $("counts").replaceChildren("MaxN in this file: ", ...(counts.length ? counts : ["no animals"]));
}

const rectangle = ([x, y, x2, y2]) => ({ x, y, width: x2 - x, height: y2 - y });

function stepFrame(by) {
  const frame = view?.kept[view.kept.indexOf(view.frame) + by];
  if (frame !== undefined) showFrame(view.record, frame);
}

// A drag boxes a missed animal; a click selects the card of the box under it.
$("frame").onpointerdown = (down) => {
  if (!view || down.button !== 0) return;
  const svg = $("frame"), { record, frame } = view, clicked = cards.get(down.target.dataset.card);
  const draft = svg.appendChild(shape("rect", { stroke: "white" }));
  const boxTo = (event) => {
    const [a, b] = [down, event].map(({ x, y }) =>
      new DOMPoint(x, y).matrixTransform(svg.getScreenCTM().inverse()));
    return [Math.min(a.x, b.x), Math.min(a.y, b.y), Math.max(a.x, b.x), Math.max(a.y, b.y)];
  };
  svg.setPointerCapture(down.pointerId);
  svg.onpointermove = (move) => {
    for (const [name, value] of Object.entries(rectangle(boxTo(move)))) draft.setAttribute(name, value);
  };
  svg.onpointerup = async (up) => {
    svg.onpointermove = svg.onpointerup = null;
    if (Math.min(Math.abs(up.x - down.x), Math.abs(up.y - down.y)) >= 4) {
      const box = boxTo(up), name = await askSpecies("Which species is the missed animal?");
      if (name) decide({ action: "add", record, frame, box, species: name });
    } else if (clicked) reveal(clicked, frame);
    draft.remove();
  };
};

// Decisions

function askSpecies(question) {
  $("question").textContent = question;
  $("name").value = $("ask").returnValue = "";
  $("ask").showModal();
  return new Promise((resolve) => {
    $("ask").onclose = () => resolve($("ask").returnValue && $("name").value);
  });
}

// Decisions go out one at a time and in order. A card changes only once the server has saved it.
function decide(decision) {
  saving = saving.then(async () => {
    const headers = { "Content-Type": "application/json" };
    const saved = await ask("decisions", { method: "POST", headers, body: JSON.stringify(decision) });
    const known = cards.get(idOf(saved));
    if (saved.card) cards.set(idOf(saved), Object.assign(known ?? {}, saved.card));
    else cards.delete(idOf(saved));
    if (!saved.card) listed = listed.filter((item) => item !== known);
    else if (!known && $("show").value === "all") listed.push(cards.get(idOf(saved)));
    species = saved.species;
    complain("");
    drawSummary();
    if (decision.action === "undo" && saved.card) return reveal(cards.get(idOf(saved)));
    position = Math.max(0, Math.min(position, listed.length - 1));
    drawGrid();
    if (wantedView.record === saved.record) showFrame(wantedView.record, wantedView.frame);
  }).catch((error) => complain(`Not saved. ${error.message}`));
}

function judge(action, name) {
  const card = selected();
  if (!card) return;
  decide({ action, record: card.record, track: card.track, species: name });
  select(position + 1);
}

async function rename() {
  const name = selected() && await askSpecies("Which species is it? A new name is fine.");
  if (name) judge("rename", name);
}

function drawSummary() {
  let decided = 0;
  for (const card of cards.values()) decided += card.verdict !== "undecided";
  Object.assign($("progress"), { max: cards.size || 1, value: decided });
  $("decided").textContent = `${decided} of ${cards.size} decided`;
  $("species").replaceChildren(...species.map(({ name, total }, index) =>
    element("button", { onclick: () => judge("rename", name) },
      index < 9 ? element("kbd", {}, index + 1) : "", dot(name), name, element("b", {}, total))));
  const options = (chosen) => species.map(({ name }) => new Option(name, name, false, name === chosen));
  $("names").replaceChildren(...options());
  $("only").replaceChildren(new Option("every species", ""), ...options($("only").value));
}

const actions = {
  y: () => judge("confirm"),
  x: () => judge("reject"),
  r: rename,
  u: () => decide({ action: "undo" }),
  arrowleft: () => select(position - 1),
  arrowright: () => select(position + 1),
  arrowup: () => select(position - columns),
  arrowdown: () => select(position + columns),
  home: () => select(0),
  end: () => select(Infinity),
  ",": () => stepFrame(-1),
  ".": () => stepFrame(1),
};

document.onkeydown = (event) => {
  if ($("ask").open || event.altKey) return;
  const key = event.key.toLowerCase();
  const named = /^[1-9]$/.test(key) && species[key - 1];
  const action = event.ctrlKey || event.metaKey
    ? key === "z" && actions.u
    : actions[key] ?? (named && (() => judge("rename", named.name)));
  if (!action) return;
  event.preventDefault();
  // A key that is held down may move, but must not decide on cards that nobody saw.
  if (!event.repeat || /^arrow|[,.]/.test(key)) action();
};

[$("confirm").onclick, $("reject").onclick] = [actions.y, actions.x];
[$("rename").onclick, $("undo").onclick] = [actions.r, actions.u];
$("show").onchange = $("only").onchange = (event) => { event.target.blur(); relist(); };
$("scrub").oninput = () => showFrame(view.record, view.kept[$("scrub").value]);
$("scroller").onscroll = window.onresize = drawGrid;

ask("cards").then((start) => {
  ({ files, species } = start);
  for (const card of start.cards) cards.set(idOf(card), card);
  drawSummary();
  relist();
  select(listed.findIndex((card) => card.verdict === "undecided"));
}).catch((error) => complain(error.message));
