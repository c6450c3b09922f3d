// The pointer on the timeline: scrubbing, selecting frames, dragging the ends of ranges, zooming and resizing.

import { enqueueAction } from "../actions/command-queue.js";
import { editSelectedObject } from "../actions/editing.js";
import { clampFrame, seekFrame, selectObject } from "../actions/navigation.js";
import { clamp } from "../core/boxes.js";
import { getElement, trackDrag } from "../core/dom.js";
import { state, subscribe, updateState } from "../core/store.js";
import * as layout from "./layout.js";

// In screen pixels.
const MIN_DRAG_DISTANCE = 4;
const HANDLE_RADIUS = 5;
const MIN_TIMELINE_HEIGHT = 70;
const MAX_TIMELINE_HEIGHT_FRACTION = 0.6;
const ZOOM_PER_WHEEL_PIXEL = 0.003;

const { canvas } = layout;

function getFrameAt({ offsetX }) {
  return clampFrame(Math.floor(layout.toFramePosition(clamp(offsetX, 0, canvas.clientWidth - 0.01))));
}

function findObjectIdAt({ offsetY }) {
  if (offsetY < layout.RULER_HEIGHT) return undefined;
  return layout.getVisibleRows().find(({ top }) => offsetY >= top && offsetY < top + layout.ROW_HEIGHT)?.object.id;
}

/** Returns each of the object's ranges as { kind, span }. The selected frames come first, with a `kind` of null. */
function listRanges(objectId) {
  const spansByKind = Object.entries(state.timelines?.byObjectId.get(objectId)?.ranges ?? {});
  const ranges = spansByKind.flatMap(([kind, spans]) => spans.map((span) => ({ kind, span })));
  return objectId === state.selectedId && state.selectedSpan
    ? [{ kind: null, span: state.selectedSpan }, ...ranges]
    : ranges;
}

/** Returns the { kind, span, side } of the range end under the pointer. Of two that touch, the pointer's side decides. */
function findRangeEnd(event) {
  const ends = listRanges(findObjectIdAt(event)).flatMap((range) =>
    [0, 1].map((side) => {
      const innerX = layout.toX(range.span[side]) + (side === 0 ? 0.5 : -0.5);
      return { ...range, side, distance: Math.abs(innerX - event.offsetX) };
    }),
  );
  const nearEnds = ends.filter(({ distance }) => distance <= HANDLE_RADIUS);
  return nearEnds.sort((first, second) => first.distance - second.distance)[0];
}

function startScrub(event) {
  const seekPointer = (pointerEvent) => enqueueAction(() => seekFrame(getFrameAt(pointerEvent)));
  seekPointer(event);
  trackDrag(canvas, event, { onMove: seekPointer });
}

/** Selects the frames between the pointer and an anchor: the pressed frame, or the other end of the pressed range. */
function startSpanDrag(event, objectId) {
  const end = findRangeEnd(event);
  const pressedFrame = getFrameAt(event);
  const anchorFrame = end ? [end.span[1] - 1, end.span[0]][end.side] : pressedFrame;
  const startX = event.offsetX;
  let span = null;
  enqueueAction(() => {
    selectObject(objectId);
    seekFrame(pressedFrame);
    updateState({ selectedSpan: end?.kind === null ? end.span : null });
  });

  function updateSpan(moveEvent) {
    if (!span && Math.abs(moveEvent.offsetX - startX) < MIN_DRAG_DISTANCE) return;
    const frameIndex = getFrameAt(moveEvent);
    span = [Math.min(anchorFrame, frameIndex), Math.max(anchorFrame, frameIndex) + 1];
    enqueueAction(() => {
      seekFrame(frameIndex);
      updateState({ selectedSpan: span });
    });
  }

  const clearSpan = () => enqueueAction(() => updateState({ selectedSpan: null }));

  function finishDrag() {
    if (!span || !end?.kind) return;
    enqueueAction(() => editSelectedObject("range", { kind: end.kind, span, previousSpan: end.span }));
    clearSpan();
  }

  trackDrag(canvas, event, { onMove: updateSpan, onEnd: finishDrag, onCancel: clearSpan });
}

function handlePointerDown(event) {
  if (!state.project || event.button !== 0) return;
  const objectId = findObjectIdAt(event);
  if (objectId === undefined) startScrub(event);
  else startSpanDrag(event, objectId);
}

/** Selects the shortest range under the pointer. */
function handleDoubleClick(event) {
  const frameIndex = getFrameAt(event);
  const [shortest] = listRanges(findObjectIdAt(event))
    .map(({ span }) => span)
    .filter(([start, stop]) => start <= frameIndex && frameIndex < stop)
    .sort((first, second) => first[1] - first[0] - (second[1] - second[0]));
  if (shortest) enqueueAction(() => updateState({ selectedSpan: shortest }));
}

function handleWheel(event) {
  event.preventDefault();
  const { deltaX, deltaY, offsetX, offsetY } = event;
  if (!state.project) return;
  if (event.shiftKey || Math.abs(deltaX) > Math.abs(deltaY)) layout.panTimeline(deltaX || deltaY);
  else if (event.ctrlKey || event.metaKey || offsetY < layout.RULER_HEIGHT) {
    layout.zoomTimeline(Math.exp(-deltaY * ZOOM_PER_WHEEL_PIXEL), offsetX);
  } else layout.rowList.scrollTop += deltaY;
}

function startResize(event) {
  const timeline = getElement("timeline");
  const bottom = event.clientY + timeline.clientHeight;
  trackDrag(event.target, event, {
    onMove({ clientY }) {
      const height = clamp(bottom - clientY, MIN_TIMELINE_HEIGHT, innerHeight * MAX_TIMELINE_HEIGHT_FRACTION);
      timeline.style.height = `${height}px`;
    },
  });
}

export function connectTimeline() {
  canvas.addEventListener("pointerdown", handlePointerDown);
  canvas.addEventListener("dblclick", handleDoubleClick);
  canvas.addEventListener("wheel", handleWheel);
  canvas.addEventListener("pointermove", (event) => {
    if (state.project && !event.buttons) canvas.style.cursor = findRangeEnd(event) ? "ew-resize" : "default";
  });
  getElement("splitter").addEventListener("pointerdown", startResize);
  subscribe(["requestedFrame"], layout.revealPlayhead);
}
