// Lists the commands' keys.

import { COMMAND_GROUPS } from "../actions/commands.js";
import { createElement, getElement } from "../core/dom.js";

export function renderHelp() {
  const sections = Object.entries(COMMAND_GROUPS).map(([heading, commands]) => {
    const entries = Object.values(commands)
      .filter(({ keys }) => keys.length > 0)
      .flatMap(({ title, keys, keysText = keys[0] }) => [
        createElement("dt", {}, title),
        createElement("dd", {}, createElement("kbd", {}, keysText)),
      ]);
    return createElement("section", {}, createElement("h3", {}, heading), createElement("dl", {}, ...entries));
  });
  getElement("help-sections").prepend(...sections);
}
