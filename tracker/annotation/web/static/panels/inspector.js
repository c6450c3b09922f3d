// The selected object's name and coordinates. Each is saved as it is typed, and Escape restores it.

import { commitBox, editDisplayedFrame, editSelectedObject } from "../actions/editing.js";
import { pausePlayback } from "../actions/navigation.js";
import { MIN_BOX_SIZE } from "../core/boxes.js";
import { getObjectColor, paintClassChip } from "../core/colors.js";
import { getElement, setFieldValue, setText } from "../core/dom.js";
import { getDisplayedBox, getSelectedObject, isFrameDisplayed, isLocked } from "../core/selectors.js";
import { hasBox, STATUS_NAMES, Status } from "../core/status.js";
import { state, subscribe } from "../core/store.js";

const nameField = getElement("name");
const boxFields = ["x", "y", "w", "h"].map((name) => getElement(`box-${name}`));
// The object, the frame and the box when a field received the focus. All typing in it is one step of the history.
let typing = null;

function renderInspector() {
  const object = getSelectedObject();
  const hasMoved = typing?.objectId !== object?.id || typing?.frameIndex !== state.requestedFrame;
  if (typing && hasMoved) typing.field.blur();
  getElement("inspector").hidden = !object;
  getElement("no-selection").hidden = Boolean(object);
  if (!object) return;
  const { box, status, score } = getDisplayedBox(object.id);
  getElement("inspector").style.setProperty("--object-color", getObjectColor(object.id));
  setText(getElement("object-class"), object.label);
  paintClassChip(getElement("object-class"), object.label);
  const showsScore = hasBox(status) && status > Status.REVIEWED;
  setText(getElement("object-status"), STATUS_NAMES[status] + (showsScore ? `, score ${score.toFixed(2)}` : ""));
  const isNameUnsaved = nameField.dataset.id === String(object.id) && ["saving", "offline"].includes(state.saveStatus);
  if (!isNameUnsaved) setFieldValue(nameField, object.name);
  nameField.dataset.id = object.id;
  nameField.disabled = isLocked(object.id);
  boxFields.forEach((field, index) => {
    setFieldValue(field, hasBox(status) ? Number(box[index].toFixed(1)) : "");
    field.disabled = isLocked(object.id) || !hasBox(status);
  });
}

function saveName() {
  const name = nameField.value.trim() || typing.initialValue;
  editSelectedObject("rename", { name }, typing.coalesceKey);
}

/** The other coordinates are those from before the typing, so that clipping an incomplete number loses nothing. */
function saveCoordinate() {
  const index = boxFields.indexOf(typing.field);
  const value = typing.field.valueAsNumber;
  if (!Number.isFinite(value) || (index >= 2 && value < MIN_BOX_SIZE) || !isFrameDisplayed()) return;
  commitBox(typing.objectId, typing.initialBox.box.with(index, value), typing.coalesceKey);
}

function restoreCoordinate() {
  const { objectId, initialBox, coalesceKey } = typing;
  if (initialBox.isKeyframe) commitBox(objectId, initialBox.box, coalesceKey);
  else if (getDisplayedBox(objectId).isKeyframe) editDisplayedFrame("erase");
}

function connectField(field, save, restore) {
  field.addEventListener("focus", () => {
    pausePlayback();
    typing = {
      field,
      objectId: state.selectedId,
      frameIndex: state.requestedFrame,
      initialBox: getDisplayedBox(state.selectedId),
      initialValue: field.value,
      coalesceKey: crypto.randomUUID(),
    };
  });
  field.addEventListener("input", save);
  field.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || event.isComposing || field.value === typing.initialValue) return;
    field.value = typing.initialValue;
    restore();
  });
  field.addEventListener("blur", () => {
    typing = null;
    queueMicrotask(renderInspector);
  });
}

export function startInspector() {
  connectField(nameField, saveName, saveName);
  for (const field of boxFields) connectField(field, saveCoordinate, restoreCoordinate);
  const keys = ["project", "displayed", "requestedFrame", "selectedId", "lockedIds", "pendingBoxes", "saveStatus"];
  subscribe(keys, renderInspector);
}
