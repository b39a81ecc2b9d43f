const saves = { queue: Promise.resolve(), waiting: 0 };
let ahead = null; // the next encounter, fetched while this one is read
let opening = false; // while true, a key would decide on the encounter that is being left

async function openEncounter(at) {
  if (opening || !list.rows[at]) return;
  list.at = at;
  opening = true;
  try {
    const { encounter_id } = list.rows[at];
    const chart = (ahead?.id === encounter_id && (await ahead.chart)) || (await ask("encounter", { encounter_id }));
    byId("worklist").hidden = true;
    document.activeElement.blur();
    showChart(chart);
    const id = list.rows[at + 1]?.encounter_id;
    ahead = id && { id, chart: ask("encounter", { encounter_id: id }).catch(() => null) };
  } finally {
    opening = false;
  }
}

async function closeEncounter() {
  if (opening) return;
  await saves.queue;
  ahead = null;
  byId("chart").hidden = true;
  byId("worklist").hidden = false;
  await showWorklist();
}

const nextEncounter = () => (list.rows[list.at + 1] ? openEncounter(list.at + 1) : closeEncounter());

// Shown at once, and saved in order. One that fails is taken back.
function decide(decision) {
  const { chart } = shown;
  const code = chart.codes[shown.at];
  if (opening || !code || (decision === "undo" && !code.decision)) return;
  code.saved ??= { decision: code.decision, reviewer: code.reviewer };
  Object.assign(code, { decision: decision === "undo" ? null : decision, reviewer: "you" });
  showCodes();
  if (decision === "accept" || decision === "reject") chooseCode(shown.at + 1);
  const { encounter_id, run_id } = chart;
  const body = { encounter_id, run_id, system: code.system, code: code.code, score: code.score, decision };
  saves.waiting += 1;
  say("Saving...");
  saves.queue = saves.queue
    .then(() => ask("decide", body))
    .then(() => (code.saved = { decision: decision === "undo" ? null : decision, reviewer: "you" }))
    .catch((error) => {
      Object.assign(code, code.saved);
      showCodes();
      say(`${code.code} of encounter ${encounter_id} was not saved. ${error.message}`, true);
    })
    .finally(() => --saves.waiting || say("Saved"));
}
window.onbeforeunload = (event) => void (saves.waiting && event.preventDefault());

const search = { found: [], at: 0, done: Promise.resolve() };
const askSearch = latestOnly("search");

function startAdding() {
  search.found = [];
  byId("search").value = "";
  byId("found").replaceChildren();
  byId("adding").showModal();
}

async function showFound() {
  const text = byId("search").value;
  search.found = await askSearch({ encounter_id: shown.chart.encounter_id, text });
  byId("found").replaceChildren(...search.found.map((code) => {
    const row = element("li", "", element("b", "", code.code), element("span", "", code.title ?? ""),
      element("small", "", code.system));
    row.onclick = () => add(code);
    return row;
  }));
  search.at = choose(byId("found"), 0);
}

function add(found) {
  if (!found || !byId("adding").open) return;
  const { codes } = shown.chart;
  const isIt = (code) => code.system === found.system && code.code === found.code;
  if (!codes.some(isIt)) codes.push({ ...found, score: null, flags: [], evidence: [], decision: null, reviewer: null });
  byId("adding").close();
  document.activeElement.blur();
  showCodes();
  chooseCode(codes.findIndex(isIt));
  decide("add");
}

byId("search").oninput = () => (search.done = showFound());
byId("search").onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) search.at = choose(byId("found"), search.at + step);
  if (event.key === "Enter") search.done.then(() => add(search.found[search.at]));
  if (step || event.key === "Enter") event.preventDefault();
};

const once = (decision) => (event) => event.repeat || decide(decision); // a held key would decide on every code
const ACTIONS = {
  accept: ["a", once("accept")], reject: ["r", once("reject")], undo: ["u", once("undo")],
  add: ["/", startAdding], next: ["n", nextEncounter], back: ["Escape", closeEncounter],
};
for (const [id, [, action]] of Object.entries(ACTIONS)) byId(id).onclick = action;
onKeys(chartIsOpen, Object.fromEntries(Object.values(ACTIONS)));
