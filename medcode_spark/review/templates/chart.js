// One encounter: its notes with the evidence marked, and its codes in groups.
const shown = { chart: null, code: null, passage: 0, marks: [], listed: [], unfolded: false, lastDecided: null };
const unsaved = []; // decisions that are on their way to the server, oldest first
const DECIDED = { accept: "accepted", reject: "rejected", add: "added" };
const GROUPS = {
  final: "Final set", billed: "Billed, not in the final set", leftOut: "Left out by a rule",
  rejected: "Rejected", other: "Other candidates", longShots: "Long shots",
};

function showChart(chart) {
  const { row } = chart;
  chart.todaysHash = chart.input_hash;
  Object.assign(shown, { chart, marks: [], unfolded: false });
  byId("chart").hidden = false;
  byId("heading").textContent = `Encounter ${row.encounter_id}`;
  byId("facts").textContent = [`Patient ${row.patient_id}`, row.discharged_on && `discharged ${row.discharged_on}`]
    .filter(Boolean).join(", ");
  byId("notes").replaceChildren(...chart.notes.map(noteElement));
  byId("notes").scrollTop = 0;
  showCodes();
  const disputed = shown.listed.find((code) => !decisionsOn(code).length && (code.little_support || code.not_billed));
  chooseCode(disputed ?? shown.listed[0]);
}

function warning() {
  const { row, codes, input_hash, todaysHash } = shown.chart;
  if (todaysHash !== input_hash) return "This encounter has changed since the page read it. Reload to see its notes as they are now.";
  if (row.stale) return "This encounter or its model has changed since it was coded, so no evidence is shown. Run medcode code.";
  if (row.status !== "coded") return `There are no suggestions. Status: ${spaced(row.status)}.`;
  const uncompared = codes.some((code) => code.assigned && !code.billed && !code.not_billed);
  return uncompared ? "The bill and the suggestions are in different ICD revisions, so they are not compared." : "";
}

function noteElement(note) {
  const spans = shown.chart.codes.flatMap((code) =>
    code.evidence.flatMap((passage, number) =>
      passage.note_id === note.note_id ? passage.spans.map(([start, end]) => ({ code, number, start, end })) : []));
  const letters = Array.from(note.text ?? ""); // offsets count code points, and a string counts UTF-16 units
  const cuts = [...new Set([0, letters.length, ...spans.flatMap((span) => [span.start, span.end])])].sort((a, b) => a - b);
  const pieces = cuts.slice(1).map((end, index) => {
    const text = letters.slice(cuts[index], end).join("");
    const over = spans.filter((span) => span.start < end && span.end > cuts[index]);
    if (!over.length) return text;
    const node = element("mark", over.some((span) => span.code.assigned) ? "assigned" : "", text);
    shown.marks.push({ node, over });
    return node;
  });
  const heading = [note.category, note.written_at, `note ${note.note_id}`].filter(Boolean).join(", ");
  return element("article", "", element("h2", "", heading), element("div", "", ...pieces));
}

// Each reviewer's standing decision on the code, oldest first. The last one holds.
function decisionsOn(code) {
  const { decisions, row } = shown.chart;
  const all = [...decisions, ...unsaved].filter((one) => one.encounter_id === row.encounter_id && sameCode(one, code));
  const isLatest = (one) => one === all.findLast((other) => other.reviewer === one.reviewer);
  return all.filter((one) => isLatest(one) && one.decision !== "undo");
}

function groupOf(code) {
  const decision = decisionsOn(code).at(-1)?.decision;
  if (decision) return decision === "reject" ? "rejected" : "final";
  if (code.assigned) return "final";
  if (code.billed) return "billed";
  if (code.long_shot) return "longShots";
  return code.left_out ? "leftOut" : "other";
}

function showCodes() {
  Object.assign(byId("warning"), { hidden: !warning(), textContent: warning() });
  const groups = Object.fromEntries(Object.keys(GROUPS).map((name) => [name, []]));
  for (const code of shown.chart.codes) groups[groupOf(code)].push(code);
  shown.listed = Object.values(groups).flat();
  byId("codes").replaceChildren(...Object.entries(groups).flatMap(([name, codes]) => {
    if (!codes.length && name !== "final") return [];
    const title = `${GROUPS[name]} (${codes.length})`;
    const list = element("ol", name, ...codes.map(codeElement));
    Object.assign(list, { role: "listbox", ariaLabel: GROUPS[name] });
    if (name !== "longShots") return [element("h2", "", title), list];
    const fold = element("details", "", element("summary", "", title), list);
    return Object.assign(fold, { open: shown.unfolded, ontoggle: () => (shown.unfolded = fold.open) });
  }));
}

function codeElement(code) {
  const decisions = decisionsOn(code);
  const isFinal = groupOf(code) === "final";
  const isSuperseded = (one) => one.input_hash && one.input_hash !== shown.chart.todaysHash;
  const tags = [
    code.principal && isFinal && tag("principal", "principal diagnosis"),
    ...decisions.map((one) =>
      tag(one.decision, `${DECIDED[one.decision]} by ${one.reviewer}${isSuperseded(one) ? ", on superseded text" : ""}`)),
    new Set(decisions.map((one) => one.decision === "reject")).size > 1 && tag("clash", "reviewers disagree: the latest holds"),
    code.billed && tag(code.little_support ? "doubt" : "", code.little_support ? "billed, little support" : "billed"),
    code.not_billed && tag("missed", "suggested, not billed"),
    headingTag(code),
    code.model_lacks_it && tag("", "the model lacks this code"),
    ...code.flags.map((flag) => tag("doubt", spaced(flag))),
  ].filter(Boolean);
  const row = element("li", `${decisions.at(-1)?.decision ?? ""} ${isFinal ? "" : "outside"}`,
    element("b", "", code.code),
    element("span", "", code.title ?? "", " ", element("small", "", code.system)),
    element("span", "", code.score?.toFixed(2) ?? ""),
    element("span", "tags", ...tags),
    code.reason ? element("span", "reason", code.reason) : null);
  Object.assign(row, { role: "option", ariaSelected: code === shown.code });
  row.onclick = () => chooseCode(code, code === shown.code ? shown.passage + 1 : 0);
  return row;
}

const headingTag = (code) => (code.heading ? tag("doubt", "heading, not billable") : null);

function chooseCode(code, passage = 0) {
  Object.assign(shown, { code, passage: passage % (code?.evidence.length || 1), lastDecided: null });
  if (code && groupOf(code) === "longShots") shown.unfolded = byId("codes").querySelector("details").open = true;
  choose(byId("codes").querySelectorAll("li"), shown.listed.indexOf(code));
  for (const { node, over } of shown.marks) {
    const own = over.filter((span) => span.code === code);
    node.classList.toggle("chosen", own.length > 0);
    node.classList.toggle("current", own.some((span) => span.number === shown.passage));
  }
  document.querySelector("mark.current")?.scrollIntoView({ block: "center" });
}

const chartIsOpen = () => !byId("chart").hidden;
const stepCode = (step) => () => chooseCode(shown.listed[shown.listed.indexOf(shown.code) + step] ?? shown.code);
const scrollNotes = (pages) => () => byId("notes").scrollBy(0, pages * 0.9 * byId("notes").clientHeight);
onKeys(chartIsOpen, {
  j: stepCode(1), ArrowDown: stepCode(1), k: stepCode(-1), ArrowUp: stepCode(-1),
  e: () => chooseCode(shown.code, shown.passage + 1),
  PageDown: scrollNotes(1), PageUp: scrollNotes(-1),
});
