const list = { sort: "best_score", descending: true, start: 0, at: 0, rows: [], size: 0, total: 0 };
const askWorklist = latestOnly("worklist");

async function showWorklist(changes = {}) {
  const { sort, descending, start } = Object.assign(list, changes);
  const filters = { show: byId("show").value, find: byId("find").value, finished: byId("finished").checked };
  Object.assign(list, await askWorklist({ ...filters, sort, descending, start }));
  if (start && !list.rows.length) return showWorklist({ start: 0 });
  const codes = (keys, kind) => keys.map((key) => Object.assign(tag(kind, key.split(" ").pop()), { title: key }));
  byId("rows").replaceChildren(...list.rows.map((row, at) => {
    const cells = [
      [row.encounter_id], [row.discharged_on], codes(row.not_billed, "missed"), [row.best_score?.toFixed(2) ?? ""],
      codes(row.little_support, "doubt"), [row.status === "coded" ? String(row.open) : spaced(row.status)],
    ];
    const line = element("tr", "", ...cells.map((cell) => element("td", "", ...cell)));
    line.onclick = () => openEncounter(at);
    return line;
  }));
  list.at = choose(byId("rows"), list.at);
  byId("count").textContent = list.total
    ? `${start + 1} to ${start + list.rows.length} of ${list.total.toLocaleString("en")}`
    : "No encounter matches.";
  byId("earlier").disabled = !start;
  byId("later").disabled = start + list.size >= list.total;
  for (const heading of document.querySelectorAll("th")) {
    heading.ariaSort = heading.dataset.sort === sort ? (descending ? "descending" : "ascending") : null;
  }
}

const fromTheTop = (changes) => showWorklist({ start: 0, at: 0, ...changes });
for (const id of ["show", "find", "finished"]) byId(id).oninput = () => fromTheTop();
byId("find").onkeydown = (event) => {
  if (["Enter", "ArrowDown"].includes(event.key)) event.target.blur();
};
for (const heading of document.querySelectorAll("th")) {
  const { sort } = heading.dataset;
  heading.onclick = () => fromTheTop({ sort, descending: sort !== list.sort || !list.descending });
}
byId("earlier").onclick = () => fromTheTop({ start: Math.max(list.start - list.size, 0) });
byId("later").onclick = () => fromTheTop({ start: list.start + list.size });
byId("reload").onclick = async () => {
  say("Reading the lakehouse...");
  await ask("reload");
  await showWorklist();
  say("");
};

const stepRow = (step) => () => (list.at = choose(byId("rows"), list.at + step));
onKeys(() => !byId("worklist").hidden, {
  j: stepRow(1), ArrowDown: stepRow(1), k: stepRow(-1), ArrowUp: stepRow(-1),
  Enter: () => openEncounter(list.at),
  "/": () => byId("find").focus(),
});
showWorklist();
