// Loads the optional overlays after the frame, so that they never delay it: the motion trail and the masks.

import { callApi } from "../core/api.js";
import { coalesceCalls } from "../core/async.js";
import { clipBox, getCenter, MIN_BOX_SIZE } from "../core/boxes.js";
import { showError } from "../core/messages.js";
import { getVisibleShapes, isFrameDisplayed } from "../core/selectors.js";
import { hasBox, Status } from "../core/status.js";
import { state, subscribe, updateState } from "../core/store.js";
import { fetchBoxes } from "./tracks.js";

// The trail covers this many frames on each side of the displayed one.
const TRAIL_RADIUS = 45;
const MAX_MASK_COUNT = 100;

const loadTrail = coalesceCalls(async () => {
  const { selectedId: objectId, showsTrail, displayed, project } = state;
  if (!showsTrail || objectId === null || !displayed || !project) return updateState({ trail: null });
  const start = Math.max(displayed.frameIndex - TRAIL_RADIUS, 0);
  const stop = Math.min(displayed.frameIndex + TRAIL_RADIUS + 1, project.frameCount);
  const frames = await Promise.all(Array.from({ length: stop - start }, (_, i) => fetchBoxes(start + i, objectId)));
  const centers = frames.map(({ boxes }) => {
    const { box, status = Status.ABSENT } = boxes.get(objectId) ?? {};
    return hasBox(status) && status !== Status.LOST ? getCenter(box) : null;
  });
  updateState({ trail: { objectId, start, centers } });
});

const loadMasks = coalesceCalls(async () => {
  if (!state.showsMasks || state.playDirection || !isFrameDisplayed()) return updateState({ masks: null });
  const { frameIndex } = state.displayed;
  const shapes = getVisibleShapes()
    .filter(({ status }) => status !== Status.LOST)
    .map(({ id, box }) => ({ id, box: clipBox(box, state.project) }))
    .filter(({ box }) => Math.min(box[2], box[3]) >= MIN_BOX_SIZE)
    .slice(0, MAX_MASK_COUNT);
  const request = { frameIndex, boxes: shapes.map(({ box }) => box) };
  const key = JSON.stringify(request);
  if (key === state.masks?.key) return;
  const outlines = await callApi("masks", request);
  const polygonsById = new Map(shapes.map(({ id }, index) => [id, outlines[index]]));
  updateState({ masks: { key, frameIndex, polygonsById } });
});

export function startOverlays() {
  subscribe(["displayed", "selectedId", "showsTrail"], () => loadTrail().catch(showError));
  subscribe(["displayed", "showsMasks", "playDirection", "hiddenIds"], () => loadMasks().catch(showError));
}
