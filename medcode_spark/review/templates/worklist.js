// The list of encounters. `view.place` is a sort value and an id, which still hold when finished encounters leave.
const view = { show: "both", find: "", finished: false, sort: "best_score", descending: true, place: null };
let page = { rows: [], selected: 0 };
const askWorklist = latestOnly("worklist");

async function showWorklist(changes = {}) {
  Object.assign(view, changes);
  remember();
  page = await askWorklist(view);
  byId("rows").replaceChildren(...page.rows.map(rowElement));
  choose(byId("rows").children, page.selected);
  byId("count").textContent = page.total
    ? `${page.start + 1} to ${page.start + page.rows.length} of ${page.total.toLocaleString("en")}`
    : "No encounter matches.";
  byId("earlier").disabled = !page.earlier;
  byId("later").disabled = !page.later;
  for (const heading of document.querySelectorAll("th")) {
    heading.ariaSort = heading.dataset.sort === view.sort ? (view.descending ? "descending" : "ascending") : null;
  }
}

function rowElement(row) {
  const tags = (keys, kind) =>
    keys.map((key) => Object.assign(tag(row.decisions[key] ?? kind, key.split(" ").pop()), { title: key }));
  const confirmed = Object.keys(row.decisions).filter((key) => row.decisions[key] !== "reject" && !row.billed.includes(key));
  const cells = [
    [row.encounter_id], [row.discharged_on], tags([...new Set([...row.not_billed, ...confirmed])], "missed"),
    [row.best_score?.toFixed(2) ?? ""], tags(row.little_support, "doubt"),
    [row.status === "coded" ? String(row.undecided) : spaced(row.status)],
  ];
  const line = element("tr", "", ...cells.map((cell) => element("td", "", ...cell)));
  line.onclick = () => openFromWorklist(row);
  return line;
}

for (const id of ["show", "find", "finished"]) {
  byId(id).oninput = () => showWorklist({ [id]: id === "finished" ? byId(id).checked : byId(id).value, place: null });
}
byId("find").onkeydown = (event) => {
  if (["Enter", "ArrowDown"].includes(event.key)) event.target.blur();
};
for (const heading of document.querySelectorAll("th")) {
  const { sort } = heading.dataset;
  heading.onclick = () => showWorklist({ sort, descending: sort !== view.sort || !view.descending, place: null });
}
for (const id of ["earlier", "later"]) byId(id).onclick = () => showWorklist({ place: page[id] });

const stepRow = (step) => () => (page.selected = choose(byId("rows").children, page.selected + step));
onKeys(() => !byId("worklist").hidden, {
  j: stepRow(1), ArrowDown: stepRow(1), k: stepRow(-1), ArrowUp: stepRow(-1),
  Enter: () => openFromWorklist(page.rows[page.selected]),
  "/": () => byId("find").focus(),
});
