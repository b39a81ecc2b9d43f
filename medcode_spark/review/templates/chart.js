const shown = { chart: null, at: 0, passage: 0, marks: [] };
const DECIDED = { accept: "accepted", reject: "rejected", add: "added" };

function showChart(chart) {
  Object.assign(shown, { chart, marks: [] });
  byId("chart").hidden = false;
  byId("heading").textContent = `Encounter ${chart.encounter_id}`;
  byId("facts").textContent = [
    `Patient ${chart.patient_id}`,
    chart.discharged_on && `discharged ${chart.discharged_on}`,
    chart.threshold !== null && `threshold ${chart.threshold.toFixed(2)}`,
  ].filter(Boolean).join(", ");
  const warning = chart.stale
    ? "This encounter or its model has changed since it was coded, so no evidence is shown. Run medcode code."
    : chart.status !== "coded" && `There are no suggestions. Status: ${spaced(chart.status)}.`;
  Object.assign(byId("warning"), { hidden: !warning, textContent: warning || "" });
  byId("notes").replaceChildren(...chart.notes.map(noteElement));
  byId("notes").scrollTop = 0;
  showCodes();
  chooseCode(chart.codes.findIndex((code) => !code.decision && (code.little_support || (code.assigned && !code.billed))));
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

function showCodes() {
  byId("codes").replaceChildren(...shown.chart.codes.map((code, at) => {
    const tags = [
      code.decision && tag(code.decision, `${DECIDED[code.decision]} by ${code.reviewer}`),
      code.billed && tag(code.little_support ? "doubt" : "", code.little_support ? "billed, little support" : "billed"),
      code.assigned && !code.billed && tag("missed", "suggested, not billed"),
      code.model_lacks_it && tag("", "the model lacks this code"),
      ...code.flags.map((flag) => tag("doubt", spaced(flag))),
    ].filter(Boolean);
    const row = element("li", code.decision ?? (code.assigned || code.billed ? "" : "unlikely"),
      element("b", "", code.code),
      element("span", "", code.title ?? "", " ", element("small", "", code.system)),
      element("span", "", code.score?.toFixed(2) ?? ""),
      element("span", "tags", ...tags));
    row.role = "option";
    row.onclick = () => chooseCode(at, at === shown.at ? shown.passage + 1 : 0);
    return row;
  }));
  choose(byId("codes"), shown.at);
}

function chooseCode(at, passage = 0) {
  shown.at = choose(byId("codes"), at);
  const code = shown.chart.codes[shown.at];
  shown.passage = passage % (code?.evidence.length || 1);
  for (const { node, over } of shown.marks) {
    const own = over.filter((span) => span.code === code);
    node.classList.toggle("chosen", own.length > 0);
    node.classList.toggle("current", own.some((span) => span.number === shown.passage));
  }
  document.querySelector("mark.current")?.scrollIntoView({ block: "center" });
}

const chartIsOpen = () => !byId("chart").hidden;
const stepCode = (step) => () => chooseCode(shown.at + step);
onKeys(chartIsOpen, {
  j: stepCode(1), ArrowDown: stepCode(1), k: stepCode(-1), ArrowUp: stepCode(-1),
  e: () => chooseCode(shown.at, shown.passage + 1),
});
