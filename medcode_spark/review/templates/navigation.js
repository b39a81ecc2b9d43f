// Moving between the worklist and encounters. The place is kept in the history's state, never in the address.
const moving = {
  busy: false, // while true, a key would decide on the encounter that is being left
  done: null, // the move that is under way
  ahead: null, // the next encounter, fetched while this one is read
};
const remember = () => history.replaceState({ view, inEncounter: chartIsOpen() }, "");

async function navigate(move) {
  if (moving.busy) return;
  moving.busy = true;
  try {
    await (moving.done = move());
  } finally {
    moving.busy = false;
  }
}

async function showEncounter(place) {
  const [, encounter_id] = place;
  const { ahead } = moving;
  const chart = (ahead?.id === encounter_id && (await ahead.chart)) || (await ask("encounter", { encounter_id }));
  view.place = place;
  moving.ahead = null;
  byId("worklist").hidden = true;
  document.activeElement.blur();
  showChart(chart);
  fetchAhead(chart);
  showLatest();
}

async function fetchAhead(current) {
  const [, id] = (await ask("next", view)).place ?? [];
  if (id === undefined || current !== shown.chart || !chartIsOpen()) return;
  moving.ahead = { id, chart: ask("encounter", { encounter_id: id }).catch(() => null) };
}

const openFromWorklist = (row) => row && navigate(async () => {
  await showEncounter(row.place);
  history.pushState({ view, inEncounter: true }, "");
});

const nextEncounter = () => navigate(async () => {
  const { place } = await ask("next", view);
  if (!place) return history.back();
  await showEncounter(place);
  if (history.state.inEncounter) remember(); // else Back was pressed meanwhile
});

// Shows what the history's state stands for: at the start, after F5, and after Back or Forward.
async function restore() {
  await Promise.allSettled([moving.done]);
  byId("adding").close();
  if (history.state?.inEncounter) {
    Object.assign(view, history.state.view);
    return navigate(() => showEncounter(view.place));
  }
  moving.ahead = null;
  byId("chart").hidden = true;
  byId("rows").replaceChildren();
  page.rows = [];
  byId("show").value = view.show;
  byId("find").value = view.find;
  byId("finished").checked = view.finished;
  byId("worklist").hidden = false;
  await saves.queue;
  await showWorklist();
}
window.onpopstate = restore;

byId("reload").onclick = async () => {
  say("Reading the lakehouse...");
  await ask("reload");
  moving.ahead = null;
  await saves.queue;
  await (chartIsOpen() ? navigate(() => showEncounter(view.place)) : showWorklist());
  if (!unsaved.length) say("Reloaded");
};

// A held key or a double click would go on to the next code, or the next encounter.
const once = (action) => (event) => event.repeat || event.detail > 1 || action();
const ACTIONS = {
  accept: ["a", once(() => decide(shown.code, "accept"))],
  reject: ["r", once(() => decide(shown.code, "reject"))],
  undo: ["u", once(undo)],
  add: ["/", startAdding],
  next: ["n", once(nextEncounter)],
  back: ["Escape", once(() => moving.busy || history.back())],
};
for (const [id, [, action]] of Object.entries(ACTIONS)) byId(id).onclick = action;
onKeys(chartIsOpen, Object.fromEntries(Object.values(ACTIONS)));

Object.assign(view, history.state?.view);
restore();
