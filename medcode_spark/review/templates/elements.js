"use strict";
const byId = (id) => document.getElementById(id);

// Strings become text nodes, so nothing from the data is ever parsed as markup.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter((child) => child !== null));
  return node;
}

const tag = (kind, text) => element("span", `tag ${kind}`, text);
const sameCode = (one, other) => one.system === other.system && one.code === other.code;
const spaced = (name) => name.replaceAll("_", " ");

// Marks one of these rows as selected, and returns its position.
function choose(rows, wanted) {
  const at = Math.max(0, Math.min(wanted, rows.length - 1));
  [...rows].forEach((row, index) => row.setAttribute("aria-selected", index === at));
  rows[at]?.scrollIntoView({ block: "nearest" });
  return at;
}

// A clicked button gives up the focus, or Enter would press it again.
document.addEventListener("click", (event) => event.detail && event.target.closest("button, summary")?.blur());

function onKeys(applies, actions) {
  document.addEventListener("keydown", (event) => {
    const action = actions[event.key];
    const typing = event.target.matches("input:not([type=checkbox]), select") || event.target.closest("dialog");
    const pressing = event.key === "Enter" && event.target.matches("button, summary");
    if (!action || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    if (typing || pressing || !applies()) return;
    event.preventDefault();
    action(event);
  });
}
