// The dialog that adds a code.
const search = { found: [], at: 0, done: Promise.resolve() };
const askSearch = latestOnly("search");

function startAdding() {
  search.found = [];
  byId("search").value = "";
  byId("found").replaceChildren();
  byId("more").textContent = "";
  byId("adding").showModal();
}

async function showFound() {
  const text = byId("search").value;
  const { codes, total } = await askSearch({ encounter_id: shown.chart.row.encounter_id, text });
  search.found = codes;
  byId("found").replaceChildren(...codes.map((code) => {
    const title = element("span", "", code.title ?? "", " ", headingTag(code));
    const row = element("li", "", element("b", "", code.code), title, element("small", "", code.system));
    row.onclick = () => add(code);
    return row;
  }));
  search.at = choose(byId("found").children, 0);
  const more = total > codes.length ? `${(total - codes.length).toLocaleString("en")} more. Type more to narrow them.` : "";
  byId("more").textContent = text.trim() && !total ? "No code matches." : more;
}

function add(found) {
  if (!found || !byId("adding").open) return;
  byId("adding").close();
  document.activeElement.blur();
  decide(listCode(found), "add");
}

byId("search").oninput = () => (search.done = showFound());
byId("search").onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) search.at = choose(byId("found").children, search.at + step);
  if (event.key === "Enter") search.done.then(() => add(search.found[search.at]));
  if (step || event.key === "Enter") event.preventDefault();
};
