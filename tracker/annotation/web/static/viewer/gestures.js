// The pointer on the image: drawing, moving, resizing, selecting, panning and zooming.

import { enqueueFrameAction } from "../actions/command-queue.js";
import { commitBox } from "../actions/editing.js";
import { pausePlayback, selectObject } from "../actions/navigation.js";
import { proposeObject } from "../actions/segmentation.js";
import {
  clipBox,
  computeDistance,
  containsPoint,
  findNearEdges,
  makeBoxFromCorners,
  moveEdges,
} from "../core/boxes.js";
import { trackDrag } from "../core/dom.js";
import { showNotice } from "../core/messages.js";
import { getDisplayedBox, getVisibleShapes, isFrameDisplayed, isLocked } from "../core/selectors.js";
import { hasBox, Status } from "../core/status.js";
import { state, subscribe, updateState } from "../core/store.js";
import { canvas, fitImage, followBox, getView, panView, toImagePoint, zoomView } from "./viewport.js";

// In screen pixels. A shorter drag is a click.
const MIN_DRAG_DISTANCE = 5;
const HANDLE_RADIUS = 6;
const ZOOM_PER_WHEEL_PIXEL = 0.002;
// By the vertical edge, and then by the horizontal one.
const EDGE_CURSORS = [
  ["nwse-resize", "ns-resize", "nesw-resize"],
  ["ew-resize", "move", "ew-resize"],
  ["nesw-resize", "ns-resize", "nwse-resize"],
];

/** Returns { box, edges } if a drag from the event's position would move or resize the selected box. */
function findGrip(event) {
  const shape = getVisibleShapes().find(({ id }) => id === state.selectedId);
  if (!shape || event.shiftKey || isLocked(shape.id) || (state.isRedrawing && shape.status === Status.LOST))
    return null;
  const point = toImagePoint(event);
  const radius = HANDLE_RADIUS / getView().scale;
  return containsPoint(shape.box, point, radius)
    ? { box: shape.box, edges: findNearEdges(shape.box, point, radius) }
    : null;
}

function startBoxDrag(event) {
  pausePlayback();
  if (!isFrameDisplayed()) return showNotice("This frame is still loading.");
  const grip = findGrip(event);
  const isForSelection = grip || event.shiftKey || state.isRedrawing;
  const objectId = isForSelection ? state.selectedId : null;
  const start = toImagePoint(event);
  updateState({ draft: { objectId, box: null } });

  function updateDraft(moveEvent) {
    const point = toImagePoint(moveEvent);
    if (!state.draft.box && computeDistance(start, point) * getView().scale < MIN_DRAG_DISTANCE) return;
    const offset = [point[0] - start[0], point[1] - start[1]];
    const box = grip ? moveEdges(grip.box, grip.edges, offset) : makeBoxFromCorners(start, point);
    updateState({ draft: { objectId, box: clipBox(box, state.project) }, proposal: null });
  }

  function finishDrag() {
    const { box } = state.draft;
    updateState({ draft: null });
    if (box) commitBox(objectId, box);
    else if (!grip || !state.isRedrawing) enqueueFrameAction(() => handleClick(start, grip ? null : objectId));
  }

  trackDrag(canvas, event, { onMove: updateDraft, onEnd: finishDrag, onCancel: () => updateState({ draft: null }) });
}

/** Selects the smallest box at `point`. Elsewhere, or for the object `redrawnId`, proposes a box. */
async function handleClick(point, redrawnId) {
  const [smallest] = getVisibleShapes()
    .filter(({ id, box }) => containsPoint(box, point) && !isLocked(id))
    .sort((first, second) => first.box[2] * first.box[3] - second.box[2] * second.box[3]);
  if (redrawnId === null) selectObject(smallest?.id ?? null);
  const isInImage = containsPoint([0, 0, state.project.width, state.project.height], point);
  if (isInImage && (redrawnId !== null || !smallest)) await proposeObject(point, redrawnId);
}

function startPan(event) {
  let previous = event;
  trackDrag(canvas, event, {
    onMove(moveEvent) {
      panView([moveEvent.clientX - previous.clientX, moveEvent.clientY - previous.clientY]);
      previous = moveEvent;
    },
  });
}

function updateCursor(event) {
  if (event.buttons) return;
  const edges = findGrip(event)?.edges;
  canvas.style.cursor = edges ? EDGE_CURSORS[edges[1] + 1][edges[0] + 1] : "crosshair";
}

function followSelection() {
  const { box, status } = getDisplayedBox(state.selectedId);
  if (state.followsSelection && !state.draft && hasBox(status)) followBox(box);
}

export function connectViewer() {
  canvas.addEventListener("pointerdown", (event) => (event.button === 0 ? startBoxDrag(event) : startPan(event)));
  canvas.addEventListener("pointermove", updateCursor);
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoomView(Math.exp(-event.deltaY * ZOOM_PER_WHEEL_PIXEL), toImagePoint(event));
  });
  subscribe(["videoIndex"], fitImage);
  subscribe(["displayed", "selectedId", "followsSelection"], followSelection);
}
