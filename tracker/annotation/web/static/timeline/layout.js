// Maps frames and objects to positions on the timeline's canvas, which covers the ruler and the visible rows.

import { clamp } from "../core/boxes.js";
import { getElement } from "../core/dom.js";
import { state, updateState } from "../core/store.js";

// The style sheet has the same two heights.
export const RULER_HEIGHT = 22;
export const ROW_HEIGHT = 24;
const MIN_VISIBLE_FRAME_COUNT = 20;

export const canvas = getElement("timeline-canvas");
export const rowList = getElement("rows");

export function getVisibleSpan() {
  return state.timelineSpan ?? [0, state.project.frameCount];
}

export function toX(frameIndex) {
  const [start, stop] = getVisibleSpan();
  return ((frameIndex - start) / (stop - start)) * canvas.clientWidth;
}

/** Returns a fractional frame index. */
export function toFramePosition(x) {
  const [start, stop] = getVisibleSpan();
  return start + (x / canvas.clientWidth) * (stop - start);
}

/** Returns the { object, top } of each row that is scrolled into view. */
export function getVisibleRows() {
  const { scrollTop, clientHeight } = rowList;
  const firstIndex = Math.floor(scrollTop / ROW_HEIGHT);
  return state.project.objects
    .slice(firstIndex, Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT))
    .map((object, index) => ({ object, top: RULER_HEIGHT + (firstIndex + index) * ROW_HEIGHT - scrollTop }));
}

function setVisibleSpan(start, length) {
  const { frameCount } = state.project;
  const clampedStart = clamp(Math.round(start), 0, frameCount - length);
  updateState({ timelineSpan: length < frameCount ? [clampedStart, clampedStart + length] : null });
}

/** Keeps the frame at `fixedX` in its position. */
export function zoomTimeline(factor, fixedX) {
  const [start, stop] = getVisibleSpan();
  const round = factor > 1 ? Math.floor : Math.ceil;
  const length = clamp(round((stop - start) / factor), MIN_VISIBLE_FRAME_COUNT, state.project.frameCount);
  setVisibleSpan(toFramePosition(fixedX) - (fixedX / canvas.clientWidth) * length, length);
}

export function panTimeline(distance) {
  const [start, stop] = getVisibleSpan();
  setVisibleSpan(toFramePosition(distance), stop - start);
}

export function revealPlayhead() {
  if (!state.timelineSpan) return;
  const [start, stop] = state.timelineSpan;
  const frameIndex = state.requestedFrame;
  if (frameIndex < start || frameIndex >= stop) setVisibleSpan(frameIndex - (stop - start) / 2, stop - start);
}
