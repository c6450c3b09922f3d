// Moves the playhead and the selection.

import { callApi } from "../core/api.js";
import { sleep } from "../core/async.js";
import { clamp } from "../core/boxes.js";
import { isFrameDisplayed } from "../core/selectors.js";
import { state, updateState, waitForState } from "../core/store.js";

export const PLAY_SPEEDS = [0.1, 0.25, 0.5, 1, 2, 4];
let playbackCount = 0;

export function clampFrame(frameIndex) {
  return clamp(frameIndex, 0, state.project.frameCount - 1);
}

export function seekFrame(frameIndex) {
  updateState({ requestedFrame: clampFrame(frameIndex), playDirection: 0, proposal: null });
}

/** Rejects if the frame at the playhead fails to load, because the playhead then returns to another frame. */
export async function waitUntilDisplayed() {
  const { displayFailureCount } = state;
  const hasFailed = () => state.displayFailureCount > displayFailureCount;
  const keys = ["displayed", "requestedFrame", "project", "displayFailureCount"];
  await waitForState(keys, () => isFrameDisplayed() || hasFailed());
  if (hasFailed()) throw new Error("The frame could not be loaded, so the command was not run.");
}

export async function seekAdjacentKeyframe(isForward) {
  const request = { objectId: state.selectedId, frameIndex: state.requestedFrame, isForward };
  const frameIndex = await callApi("adjacent-keyframe", request);
  if (frameIndex !== null) seekFrame(frameIndex);
}

/** Stops playback on the frame that is on the screen. */
export function pausePlayback() {
  if (state.playDirection) seekFrame(state.displayed.frameIndex);
}

export function togglePlayback(direction) {
  if (state.playDirection) pausePlayback();
  // The display reports a frame that fails to load, and stops playback.
  else playFrames(direction).catch(() => {});
}

/** Shows every frame at normal speed or less, so playback slows down if decoding cannot keep up. */
async function playFrames(direction) {
  playbackCount += 1;
  const playbackId = playbackCount;
  const isCurrent = () => state.playDirection !== 0 && playbackCount === playbackId;
  const lastFrame = clampFrame(direction * Infinity);
  if (state.requestedFrame === lastFrame) seekFrame(-direction * Infinity);
  updateState({ playDirection: direction, proposal: null });
  let dueTime = performance.now();
  while (isCurrent() && state.requestedFrame !== lastFrame) {
    const step = Math.max(state.playSpeed, 1);
    dueTime = Math.max(dueTime + (1000 * step) / (state.project.frameRate * state.playSpeed), performance.now());
    await Promise.all([waitUntilDisplayed(), sleep(dueTime - performance.now())]);
    if (isCurrent()) updateState({ requestedFrame: clampFrame(state.requestedFrame + direction * step) });
  }
  if (isCurrent()) updateState({ playDirection: 0 });
}

export function changePlaySpeed(step) {
  updateState({ playSpeed: PLAY_SPEEDS[PLAY_SPEEDS.indexOf(state.playSpeed) + step] ?? state.playSpeed });
}

export function selectObject(objectId) {
  if (objectId === state.selectedId) return;
  updateState({ selectedId: objectId, selectedSpan: null, isRedrawing: false, proposal: null });
}

export function selectAdjacentObject(step) {
  const ids = state.project.objects.map(({ id }) => id);
  const index = state.selectedId === null ? Math.min(step, 0) : ids.indexOf(state.selectedId) + step;
  selectObject(ids.at(index % ids.length) ?? null);
}
