// An error stays up until it is clicked: a decision that was not saved must not go unnoticed.
function say(text, isError = false) {
  if (isError || byId("status").className !== "error") {
    Object.assign(byId("status"), { textContent: text, className: isError ? "error" : "" });
  }
}
byId("status").onclick = () => Object.assign(byId("status"), { textContent: "", className: "" });
window.onunhandledrejection = (event) => say(event.reason.message, true);

async function ask(action, body = {}) {
  const reply = await fetch(`/${action}${location.search}`, { method: "POST", body: JSON.stringify(body) })
    .catch(() => Promise.reject(new Error("The server does not answer. Is medcode review still running?")));
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

// Returns a function that asks, and never answers a question that a later one has overtaken.
function latestOnly(action) {
  let latest = 0;
  return async (body) => {
    const own = ++latest;
    const answer = await ask(action, body);
    return own === latest ? answer : new Promise(() => {});
  };
}
