// Keeps `state.displayed` on the frame at the playhead. An image and its boxes always change together.

import { coalesceCalls, sleep } from "../core/async.js";
import { showError } from "../core/messages.js";
import { ImageQuality } from "../core/status.js";
import { state, subscribe, updateState } from "../core/store.js";
import { fetchImage, upgradeImage } from "./images.js";
import { fetchBoxes } from "./tracks.js";

// A shorter jump keeps the previous frame on the screen, because it resembles the new one more than a placeholder does.
const MIN_PLACEHOLDER_DISTANCE = 30;
// The original is not requested while the user is still scrubbing, because decoding it cannot be cancelled.
const UPGRADE_DELAY_MS = 120;

let lastLoadedFrame = 0;

export const displayRequestedFrame = coalesceCalls(async () => {
  const { requestedFrame: frameIndex, displayed, project, videoIndex } = state;
  const isShortJump =
    displayed?.quality > ImageQuality.PLACEHOLDER &&
    Math.abs(frameIndex - displayed.frameIndex) < MIN_PLACEHOLDER_DISTANCE;
  const minQuality = isShortJump || state.playDirection ? ImageQuality.PROXY : ImageQuality.PLACEHOLDER;
  // A long video's first image is ready before its index and its boxes are.
  const [frame, annotations] = await Promise.all([
    fetchImage(frameIndex, minQuality),
    project && fetchBoxes(frameIndex),
  ]);
  if (state.videoIndex !== videoIndex || (state.draft && frameIndex !== state.displayed.frameIndex)) return;
  const boxes = annotations && frame.quality > ImageQuality.PLACEHOLDER ? annotations.boxes : new Map();
  updateState({ displayed: { frameIndex, ...frame, time: annotations?.time ?? 0, boxes } });
  if (frame.quality > ImageQuality.PLACEHOLDER) lastLoadedFrame = frameIndex;
  if (frame.quality < ImageQuality.ORIGINAL) upgradeDisplayedImage().catch(handleFailure);
  if (state.project && frameIndex === state.requestedFrame)
    prefetchNextFrame(frameIndex - (displayed?.frameIndex ?? 0));
});

const upgradeDisplayedImage = coalesceCalls(async () => {
  const frameIndex = state.displayed?.frameIndex;
  await sleep(UPGRADE_DELAY_MS);
  if (state.playDirection || state.requestedFrame !== frameIndex) return;
  if (!state.displayed || state.displayed.quality === ImageQuality.ORIGINAL) return;
  await upgradeImage(frameIndex);
  await displayRequestedFrame();
});

function prefetchNextFrame(lastStep) {
  const isStepping = Math.abs(lastStep) === 1 || (state.playDirection && lastStep);
  const frameIndex = state.requestedFrame + lastStep;
  if (!isStepping || frameIndex < 0 || frameIndex >= state.project.frameCount) return;
  // A failure is reported if the frame is requested.
  Promise.allSettled([fetchImage(frameIndex, ImageQuality.PROXY), fetchBoxes(frameIndex)]);
}

/** Returns the playhead to the last frame that was displayed. */
function handleFailure(error) {
  showError(error);
  updateState({
    playDirection: 0,
    requestedFrame: lastLoadedFrame,
    displayFailureCount: state.displayFailureCount + 1,
  });
}

export function startDisplay() {
  subscribe(["videoIndex"], () => {
    lastLoadedFrame = 0;
  });
  subscribe(["videoIndex", "requestedFrame", "playDirection"], () => {
    displayRequestedFrame().catch(handleFailure);
  });
}
