// Chooses the second object of a merge or a swap. Nothing is edited until the choice is submitted.

import { checkUnlocked, editDisplayedFrame } from "../actions/editing.js";
import { computeDistance, getCenter } from "../core/boxes.js";
import { getElement, setOptions, setText } from "../core/dom.js";
import { getDisplayedBox, getSelectedObject } from "../core/selectors.js";
import { hasBox } from "../core/status.js";
import { state } from "../core/store.js";

const dialog = getElement("pair-dialog");
const choice = getElement("pair-choice");

function computeDistanceToSelection({ id }) {
  const entries = [id, state.selectedId].map(getDisplayedBox);
  if (!entries.every(({ status }) => hasBox(status))) return Number.MAX_VALUE;
  return computeDistance(...entries.map(({ box }) => getCenter(box)));
}

/** `action` is "merge" or "swap". */
export function openPairDialog(action) {
  const { id: selectedId, name } = getSelectedObject();
  const texts = {
    merge: [`Merge into ${name}`, `The other object's keyframes move to ${name}, and it is deleted.`, "Merge"],
    swap: [
      `Swap ${name} with another object`,
      `The two exchange their boxes from frame ${state.displayed.frameIndex} on. The nearest is listed first.`,
      "Swap",
    ],
  };
  ["pair-title", "pair-description", "pair-submit"].forEach((id, index) => {
    setText(getElement(id), texts[action][index]);
  });
  const others = state.project.objects
    .filter(({ id }) => id !== selectedId)
    .sort((first, second) => computeDistanceToSelection(first) - computeDistanceToSelection(second));
  setOptions(
    choice,
    others.map((object) => [object.id, `${object.name} (${object.label})`]),
  );
  choice.selectedIndex = 0;
  dialog.dataset.action = action;
  dialog.showModal();
}

export function connectPairDialog() {
  choice.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    // The page's own handler would otherwise see the key after the dialog has closed.
    event.stopPropagation();
    choice.form.requestSubmit();
  });
  choice.form.addEventListener("submit", () => {
    const otherId = Number(choice.value);
    if (checkUnlocked(otherId)) editDisplayedFrame(dialog.dataset.action, { otherId });
  });
}
