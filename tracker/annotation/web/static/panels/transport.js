// The bar above the timeline: the position, the speed, and the commands on the selected frames.

import { enqueueAction } from "../actions/command-queue.js";
import { PLAY_SPEEDS, seekFrame } from "../actions/navigation.js";
import { getElement, setFieldValue, setOptions, setText } from "../core/dom.js";
import { isFrameDisplayed } from "../core/selectors.js";
import { state, subscribe, updateState } from "../core/store.js";

const frameField = getElement("frame");
const speedField = getElement("speed");

function formatTime(seconds) {
  return new Date(seconds * 1000).toISOString().slice(11, 22).replace(/^00:/, "");
}

function renderTransport() {
  const { project, displayed, selectedSpan } = state;
  setFieldValue(frameField, state.requestedFrame);
  speedField.value = state.playSpeed;
  document.body.dataset.frame = isFrameDisplayed() ? displayed.frameIndex : "";
  document.body.dataset.imageQuality = displayed?.quality ?? "";
  if (project) setText(getElement("position"), `/ ${project.frameCount - 1}  ·  ${formatTime(displayed?.time ?? 0)}`);
  getElement("range-bar").hidden = !selectedSpan;
  getElement("legend").hidden = Boolean(selectedSpan);
  if (selectedSpan) setText(getElement("range-text"), `Frames ${selectedSpan[0]} to ${selectedSpan[1] - 1}`);
}

export function startTransport() {
  setOptions(
    speedField,
    PLAY_SPEEDS.map((speed) => [speed, `${speed}×`]),
  );
  speedField.addEventListener("change", () => {
    updateState({ playSpeed: Number(speedField.value) });
    speedField.blur();
  });
  frameField.addEventListener("focus", () => frameField.select());
  frameField.addEventListener("change", () => {
    const frameIndex = Math.round(frameField.valueAsNumber);
    if (state.project && Number.isFinite(frameIndex)) enqueueAction(() => seekFrame(frameIndex));
  });
  frameField.addEventListener("blur", () => enqueueAction(renderTransport));
  subscribe(["project", "displayed", "requestedFrame", "playSpeed", "selectedSpan"], renderTransport);
}
