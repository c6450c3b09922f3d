// Edits of the selected object, on the displayed frame or on the selected frames.

import { clipBox, MIN_BOX_SIZE, moveEdges } from "../core/boxes.js";
import { showNotice } from "../core/messages.js";
import { findObject, getActiveLabel, getDisplayedBox, isLocked } from "../core/selectors.js";
import { state, updateState } from "../core/store.js";
import { submitEdit } from "../data/edit-queue.js";

/** Returns whether the object can be edited, and otherwise tells the user. */
export function checkUnlocked(objectId) {
  if (isLocked(objectId)) showNotice(`${findObject(objectId).name} is locked. Select it and press L to unlock it.`);
  return !isLocked(objectId);
}

export function editSelectedObject(action, values = {}, coalesceKey = null) {
  const objectId = state.selectedId;
  if (checkUnlocked(objectId)) submitEdit({ action, objectId, ...values }, coalesceKey);
}

export function editDisplayedFrame(action, values = {}) {
  editSelectedObject(action, { frameIndex: state.displayed.frameIndex, ...values });
}

/** Saves `box`, clipped to the image, as a keyframe on the displayed frame. An `objectId` of null adds an object. */
export function commitBox(objectId, box, coalesceKey = null) {
  const clipped = clipBox(box, state.project).map((value) => Math.round(value * 100) / 100);
  if (Math.min(clipped[2], clipped[3]) < MIN_BOX_SIZE) {
    showNotice(`A box must cover at least ${MIN_BOX_SIZE} pixel of the image in each direction.`);
    return;
  }
  const { frameIndex } = state.displayed;
  if (objectId === null) {
    submitEdit({ action: "add", frameIndex, box: clipped, label: getActiveLabel() });
  } else if (checkUnlocked(objectId)) {
    const key = coalesceKey && [coalesceKey, state.videoIndex, objectId, frameIndex].join();
    submitEdit({ action: "draw", objectId, frameIndex, box: clipped }, key);
  }
  updateState({ isRedrawing: false, proposal: null });
}

export function confirmSelectedBox() {
  commitBox(state.selectedId, getDisplayedBox(state.selectedId).box);
}

/** Moves the selected box by `offset`, or with `isResize` its right and bottom edges. */
export function nudgeSelectedBox(offset, isResize) {
  const { box } = getDisplayedBox(state.selectedId);
  commitBox(state.selectedId, moveEdges(box, isResize ? [1, 1] : [0, 0], offset), "nudge");
}

/** Returns the frames that a range command applies to, as [start, stop). */
export function getTargetSpan() {
  return state.selectedSpan ?? [state.requestedFrame, state.requestedFrame + 1];
}

export function toggleRange(kind) {
  editSelectedObject("range", { kind, span: getTargetSpan() });
  updateState({ selectedSpan: null });
}

/** Moves the start (`side` 0) or the end (`side` 1) of the selected frames to the playhead. */
export function setSpanBoundary(side) {
  const [start, stop] = getTargetSpan();
  const frameIndex = state.requestedFrame;
  const span =
    side === 0 ? [frameIndex, Math.max(stop, frameIndex + 1)] : [Math.min(start, frameIndex), frameIndex + 1];
  updateState({ selectedSpan: span });
}

/** Makes `label` the class of new objects, and of the selected one. */
export function chooseClass(label) {
  updateState({ activeLabel: label });
  const object = findObject(state.selectedId);
  if (!object || object.label === label || !checkUnlocked(object.id)) return;
  editSelectedObject("rename", { label });
  showNotice(`The class of ${object.name} is now ${label}.`);
}

/** Adds the object to the list of ids `state[key]`, or removes it. */
export function toggleObjectSetting(key, objectId) {
  const ids = state[key];
  updateState({ [key]: ids.includes(objectId) ? ids.filter((id) => id !== objectId) : [...ids, objectId] });
}
