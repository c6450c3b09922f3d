// Visits the frames that need review.

import { callApi } from "../core/api.js";
import { showNotice } from "../core/messages.js";
import { getDisplayedBox, isTracking } from "../core/selectors.js";
import { hasBox } from "../core/status.js";
import { state, subscribe, updateState } from "../core/store.js";
import { waitUntilSaved } from "../data/edit-queue.js";
import { revealBox } from "../viewer/viewport.js";
import { seekFrame, selectObject, waitUntilDisplayed } from "./navigation.js";

// The { objectId, frameIndex } of each visit, oldest first.
let visits = [];
subscribe(["videoIndex"], () => {
  visits = [];
});

function isSameItem(first, second) {
  return first.objectId === second.objectId && first.frameIndex === second.frameIndex;
}

/** Goes to the most uncertain frame that has not been skipped. */
export async function visitNextUncertainFrame() {
  await waitUntilSaved();
  const queue = await callApi("review-queue");
  let item = queue.find((candidate) => !visits.some((visit) => isSameItem(visit, candidate)));
  if (!item && queue.length > 0) {
    showNotice("These frames were skipped before. Correct or confirm each one.");
    visits = [];
    [item] = queue;
  }
  if (item) visits.push(item);
  await visitItem(item);
}

/** Returns to the previous visit. Without one, goes to the preceding uncertain frame. */
export async function visitPreviousUncertainFrame() {
  const current = { objectId: state.selectedId, frameIndex: state.requestedFrame };
  if (visits.length > 0 && isSameItem(visits.at(-1), current)) visits.pop();
  await (visits.length > 0 ? visitItem(visits.at(-1)) : visitAdjacentUncertainFrame(false));
}

export async function visitAdjacentUncertainFrame(isForward) {
  await waitUntilSaved();
  const request = { objectId: null, frameIndex: state.requestedFrame, isForward };
  await visitItem(await callApi("adjacent-uncertain-frame", request));
}

async function visitItem(item) {
  if (!item) {
    showNotice(isTracking() ? "Nothing to review yet. Tracking is not finished." : "Nothing is left to review.");
    return;
  }
  selectObject(item.objectId);
  updateState({ isRedrawing: true, hiddenIds: state.hiddenIds.filter((id) => id !== item.objectId) });
  seekFrame(item.frameIndex);
  await waitUntilDisplayed();
  const { box, status } = getDisplayedBox(item.objectId);
  if (hasBox(status)) revealBox(box);
}
