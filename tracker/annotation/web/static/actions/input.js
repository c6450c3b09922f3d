// Connects the keys, and the buttons that have a `data-command`, to the commands.

import { createElement, getElement } from "../core/dom.js";
import { state, subscribe } from "../core/store.js";
import { enqueueFrameAction } from "./command-queue.js";
import { COMMANDS, isCommandEnabled, runCommand } from "./commands.js";
import { chooseClass } from "./editing.js";

const KEY_NAMES = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓" };
const SHORT_KEY_NAMES = { "Shift+": "⇧", Delete: "Del", Enter: "↵" };

/** Returns a name such as "Ctrl+Shift+Z". */
function getKeyName(event) {
  // A layout without Latin letters uses the keys' positions.
  const key = /^(?![a-z])\p{L}$/iu.test(event.key) ? event.code.replace("Key", "") : event.key;
  const name = KEY_NAMES[key] ?? (key.length === 1 ? key.toUpperCase() : key);
  // Depending on the layout, a symbol or a digit needs Shift, Option or AltGr.
  const isSymbol = /^[^\p{L} ]$/u.test(event.key);
  const hasControl = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
  const modifiers = [hasControl && "Ctrl", event.altKey && !isSymbol && "Alt", event.shiftKey && !isSymbol && "Shift"];
  return [...modifiers.filter(Boolean), name].join("+");
}

function handleKey(event) {
  if (event.isComposing || document.querySelector("dialog[open]")) return;
  // A control keeps the focus for a moment after its dialog has closed.
  const isOnPage = !event.target.closest("dialog");
  if (isOnPage && event.target.matches("input, select")) {
    if (event.key === "Enter" || event.key === "Escape") event.target.blur();
    return;
  }
  const key = getKeyName(event);
  const activatesControl = isOnPage && event.target.matches("button, a") && (key === "Space" || key === "Enter");
  if (activatesControl || (key === "Tab" && !state.proposal)) return;
  const candidates = Object.values(COMMANDS).filter(({ keys }) => keys.includes(key));
  const objectClass = state.project?.classes.find(({ hotkey }) => hotkey?.toUpperCase() === key);
  if (candidates.length > 0) runCommand(candidates, key);
  else if (objectClass) enqueueFrameAction(() => chooseClass(objectClass.name));
  else return;
  event.preventDefault();
}

function handleClick(event) {
  const button = event.target.closest("button");
  // After a mouse click, Space and Enter are the page's keys again.
  if (event.detail > 0 && !button?.closest("dialog")) button?.blur();
  if (button?.dataset.command) runCommand([COMMANDS[button.dataset.command]]);
  if (button?.dataset.close) getElement(button.dataset.close).close();
}

function labelButton(button) {
  const { title, keys } = COMMANDS[button.dataset.command];
  button.title = keys.length > 0 ? `${title} (${keys[0]})` : title;
  if (!button.textContent.trim()) button.ariaLabel = title;
  if (!("showsKey" in button.dataset)) return;
  const key = keys[0].replace(/Shift\+|Delete|Enter/g, (name) => SHORT_KEY_NAMES[name]);
  button.append(createElement("kbd", { ariaHidden: "true" }, key));
}

export function connectInput() {
  document.addEventListener("keydown", handleKey);
  document.addEventListener("click", handleClick);
  // A closing dialog returns the focus to its button.
  document.addEventListener(
    "close",
    () => document.activeElement.matches("button") && document.activeElement.blur(),
    true,
  );
  const buttons = document.querySelectorAll("[data-command]");
  buttons.forEach(labelButton);
  subscribe(Object.keys(state), () => {
    for (const button of buttons) {
      const command = COMMANDS[button.dataset.command];
      button.disabled = !isCommandEnabled(command);
      if (command.isActive) button.ariaPressed = String(command.isActive());
    }
  });
}
