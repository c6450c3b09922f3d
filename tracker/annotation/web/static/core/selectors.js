// Values that are derived from the state.

import { hasBox, ImageQuality, Status } from "./status.js";
import { state } from "./store.js";

export const DEFAULT_LABEL = "object";

export function findObject(objectId) {
  return state.project?.objects.find(({ id }) => id === objectId);
}

export function getSelectedObject() {
  return findObject(state.selectedId);
}

/** Returns the class of the next new object. */
export function getActiveLabel() {
  const names = state.project?.classes.map(({ name }) => name) ?? [];
  return names.includes(state.activeLabel) ? state.activeLabel : (names[0] ?? DEFAULT_LABEL);
}

/** Returns whether the viewer shows the frame at the playhead. */
export function isFrameDisplayed() {
  const { project, displayed, requestedFrame } = state;
  return Boolean(project && displayed?.frameIndex === requestedFrame && displayed.quality > ImageQuality.PLACEHOLDER);
}

/** Returns the object's { box, score, status, ...flags } on the displayed frame, with unsaved edits. */
export function getDisplayedBox(objectId) {
  const { displayed, pendingBoxes } = state;
  const saved = displayed?.boxes.get(objectId) ?? { status: Status.ABSENT };
  const pending = pendingBoxes.findLast(
    (entry) => entry.objectId === objectId && entry.frameIndex === displayed?.frameIndex,
  );
  return pending ? { ...saved, box: pending.box, score: 1, status: Status.KEYFRAME, isKeyframe: true } : saved;
}

/** Returns the objects that are drawn on the displayed frame, each with its box. */
export function getVisibleShapes() {
  return (state.project?.objects ?? [])
    .filter(({ id }) => !state.hiddenIds.includes(id))
    .map((object) => ({ ...object, ...getDisplayedBox(object.id) }))
    .filter(({ status }) => hasBox(status));
}

export function isLocked(objectId) {
  return state.lockedIds.includes(objectId);
}

export function isTracking() {
  const tracking = state.project?.tracking;
  return Boolean(tracking && tracking.completedCount < tracking.totalCount);
}
