// Talking to the server, and telling the reviewer how it went.
const say = (text) => (byId("status").textContent = text);

// Every error stays up until it is clicked: a decision that was not saved must not go unnoticed.
function showError(text) {
  if ([...byId("errors").children].some((line) => line.textContent === text)) return;
  const line = Object.assign(element("p", "", text), { title: "Click to dismiss", onclick: () => line.remove() });
  byId("errors").append(line);
}
window.onunhandledrejection = (event) => showError(event.reason.message);

async function ask(action, body = {}) {
  // Under the page's own referrer policy, some browsers would give the request's origin as "null".
  const options = { method: "POST", body: JSON.stringify(body), referrerPolicy: "strict-origin" };
  const reply = await fetch(`/${action}${location.search}`, options)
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
