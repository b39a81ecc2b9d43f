// Decisions are shown at once and saved in order. One that fails is taken back, and named.
const reviewer = byId("reviewer").textContent;
const saves = { queue: Promise.resolve(), count: 0, failed: false };
const isShown = (encounterId) => shown.chart?.row.encounter_id === encounterId;
const hasOwnDecision = (code) => decisionsOn(code).some((one) => one.reviewer === reviewer);

function decide(code, decision) {
  if (moving.busy || !code) return;
  const following = shown.listed.slice(shown.listed.indexOf(code) + 1);
  const { encounter_id, run_id, model_digest } = shown.chart.row;
  const seen = { run_id, model_digest, input_hash: shown.chart.input_hash, score: code.score };
  save({ encounter_id, system: code.system, code: code.code, decision, ...seen });
  showCodes();
  const isNext = (other) => !hasOwnDecision(other) && (shown.unfolded || groupOf(other) !== "longShots");
  chooseCode((["accept", "reject"].includes(decision) && following.find(isNext)) || code);
  shown.lastDecided = code;
}

// A decision moves the selection on, so an undo straight after it is for the code before.
function undo() {
  const code = shown.lastDecided ?? shown.code;
  if (code && hasOwnDecision(code)) decide(code, "undo");
}

function save(decision) {
  const { encounter_id } = decision;
  if (!unsaved.length) saves.failed = false;
  unsaved.push({ ...decision, reviewer });
  saves.count += 1;
  say("Saving...");
  saves.queue = saves.queue.then(async () => {
    try {
      const standing = await ask("decide", decision);
      if (isShown(encounter_id)) shown.chart.decisions = standing;
    } catch (error) {
      saves.failed = true;
      showError(`${decision.code} of encounter ${encounter_id} was not saved. ${error.message}`);
    }
    unsaved.shift();
    showCodes();
    if (unsaved.length) return;
    say(saves.failed ? "Not all saved" : "Saved");
    showLatest();
  });
}
window.onbeforeunload = (event) => void (unsaved.length && event.preventDefault());

// Other reviewers' decisions and changes to the notes are read after the encounter is shown, so that it opens quickly.
async function showLatest() {
  const { chart } = shown;
  const { count } = saves;
  if (unsaved.length) return; // the last save asks again
  const latest = await ask("latest", { encounter_id: chart.row.encounter_id });
  if (chart !== shown.chart || count !== saves.count) return;
  Object.assign(chart, { decisions: latest.decisions, todaysHash: latest.input_hash });
  latest.codes.forEach(listCode);
  showCodes();
}

// The chart's own entry for this code, which is made if it has none.
function listCode(found) {
  const { codes } = shown.chart;
  if (!codes.some((code) => sameCode(code, found))) codes.push(found);
  return codes.find((code) => sameCode(code, found));
}
