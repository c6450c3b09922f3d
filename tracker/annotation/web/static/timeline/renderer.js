// Draws the ruler, each visible object's statuses and ranges, the selected frames and the playhead.

import { createDrawScheduler, resetCanvas } from "../core/dom.js";
import { STATUS_NAMES } from "../core/status.js";
import { state, subscribe } from "../core/store.js";
import { canvas, getVisibleRows, getVisibleSpan, ROW_HEIGHT, RULER_HEIGHT, rowList, toX } from "./layout.js";

const MIN_TICK_DISTANCE = 70;
const KEYFRAME_RADIUS = 4.5;
// The top and the height within a row: of the statuses, and of the mark of each kind of range.
const STATUS_BAND = [5, 14];
const RANGE_BANDS = {
  absent: [11, 2],
  reviewed: [5, 0],
  interpolated: [10.5, 3],
  occluded: [1, 3],
  truncated: [20, 3],
};

const style = getComputedStyle(document.documentElement);
const colors = new Map();

function getColor(name) {
  if (!colors.has(name)) colors.set(name, style.getPropertyValue(`--${name.replace(" ", "-")}`));
  return colors.get(name);
}

function fillSpan(context, [start, stop], top, height, colorName) {
  const left = Math.round(toX(start));
  context.fillStyle = getColor(colorName);
  context.fillRect(left, top, Math.max(Math.round(toX(stop)) - left, 1), height);
}

function drawTimeline() {
  const context = resetCanvas(canvas);
  if (!state.project) return;
  for (const { object, top } of getVisibleRows()) {
    const timeline = state.timelines?.byObjectId.get(object.id);
    const isSelected = object.id === state.selectedId;
    if (isSelected) fillSpan(context, getVisibleSpan(), top, ROW_HEIGHT, "selected");
    if (timeline) drawRow(context, timeline, top);
    if (isSelected && state.selectedSpan) drawSelectedSpan(context, top);
  }
  drawRuler(context);
  const playheadX = toX(state.requestedFrame + 0.5);
  context.fillStyle = getColor("text");
  context.fillRect(playheadX - 0.75, RULER_HEIGHT, 1.5, canvas.clientHeight);
  context.fill(new Path2D(`M${playheadX} ${RULER_HEIGHT + 1} l-6 -8 h12 z`));
}

function drawRow(context, { statuses, keyframeBins, ranges }, top) {
  // After a zoom, the loaded span differs from the visible one until the server responds.
  const [start, stop] = state.timelines.span;
  const toFrame = (binIndex) => start + (binIndex * (stop - start)) / statuses.length;
  let runStart = 0;
  statuses.forEach((status, binIndex) => {
    if (statuses[binIndex + 1] === status) return;
    const span = [toFrame(runStart), toFrame(binIndex + 1)];
    fillSpan(context, span, top + STATUS_BAND[0], STATUS_BAND[1], STATUS_NAMES[status]);
    runStart = binIndex + 1;
  });
  for (const [kind, [offset, height]] of Object.entries(RANGE_BANDS)) {
    for (const span of ranges[kind].filter((range) => range[1] > start && range[0] < stop)) {
      fillSpan(context, span, top + offset, height, `${kind}-mark`);
      for (const frameIndex of span) context.fillRect(Math.round(toX(frameIndex)) - 1, top + 3, 2, ROW_HEIGHT - 6);
    }
  }
  // An import has a keyframe on every frame, and their marks would hide the row. Only the ends of a run are marked.
  const markedBins = keyframeBins.filter((_, index) => keyframeBins[index + 1] - keyframeBins[index - 1] !== 2);
  drawKeyframes(
    context,
    markedBins.map((binIndex) => toX(toFrame(binIndex + 0.5))),
    top + ROW_HEIGHT / 2,
  );
}

function drawKeyframes(context, positions, y) {
  const radius = KEYFRAME_RADIUS;
  const path = new Path2D();
  let previousX = -Infinity;
  for (const x of positions) {
    if (x - previousX < 2 * radius) continue;
    path.addPath(new Path2D(`M${x} ${y - radius} L${x + radius} ${y} L${x} ${y + radius} L${x - radius} ${y} z`));
    previousX = x;
  }
  Object.assign(context, { fillStyle: getColor("text"), strokeStyle: getColor("background"), lineWidth: 2 });
  context.stroke(path);
  context.fill(path);
}

function drawSelectedSpan(context, top) {
  const [left, right] = state.selectedSpan.map(toX);
  fillSpan(context, state.selectedSpan, top, ROW_HEIGHT, "selected-span");
  Object.assign(context, { strokeStyle: getColor("accent"), lineWidth: 2 });
  context.strokeRect(left, top + 1, right - left, ROW_HEIGHT - 2);
}

function drawRuler(context) {
  const [start, stop] = getVisibleSpan();
  fillSpan(context, [start, stop], 0, RULER_HEIGHT, "raised");
  const minInterval = Math.max(((stop - start) * MIN_TICK_DISTANCE) / canvas.clientWidth, 1);
  const magnitude = 10 ** Math.floor(Math.log10(minInterval));
  const interval = magnitude * [1, 2, 5, 10].find((factor) => factor * magnitude >= minInterval);
  Object.assign(context, { fillStyle: getColor("muted"), font: "11px system-ui, sans-serif" });
  for (let frameIndex = Math.ceil(start / interval) * interval; frameIndex < stop; frameIndex += interval) {
    const x = Math.round(toX(frameIndex + 0.5));
    context.fillRect(x, RULER_HEIGHT - 7, 1, 7);
    context.fillText(frameIndex, x + 4, RULER_HEIGHT - 8);
  }
}

export function startTimelineRendering() {
  const scheduleDraw = createDrawScheduler(drawTimeline);
  subscribe(["project", "timelines", "timelineSpan", "requestedFrame", "selectedId", "selectedSpan"], scheduleDraw);
  rowList.addEventListener("scroll", scheduleDraw);
  new ResizeObserver(drawTimeline).observe(canvas);
}
