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
const spaced = (name) => name.replaceAll("_", " ");

// Marks one child of a list, and returns its position.
function choose(list, wanted) {
  const at = Math.max(0, Math.min(wanted, list.children.length - 1));
  [...list.children].forEach((child, index) => child.setAttribute("aria-selected", index === at));
  list.children[at]?.scrollIntoView({ block: "nearest" });
  return at;
}

function onKeys(applies, actions) {
  document.addEventListener("keydown", (event) => {
    const action = actions[event.key];
    const typing = event.target.matches("input:not([type=checkbox]), select") || event.target.closest("dialog");
    const pressing = event.key === "Enter" && event.target.matches("button");
    if (!action || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    if (typing || pressing || !applies()) return;
    event.preventDefault();
    action(event);
  });
}
