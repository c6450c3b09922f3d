// Runs the user's actions in the order of the input, each on the state that the previous ones produced.

import { showError } from "../core/messages.js";
import { state } from "../core/store.js";
import { waitUntilCurrent } from "../data/edit-queue.js";
import { pausePlayback, waitUntilDisplayed } from "./navigation.js";

let lastAction = Promise.resolve();

export function enqueueAction(action) {
  lastAction = lastAction.then(action).catch(showError);
}

/** For an action on the displayed frame. After a seek, it waits until the new frame is on the screen. */
export function enqueueFrameAction(action) {
  enqueueAction(async () => {
    if (!state.project) return;
    pausePlayback();
    await waitUntilCurrent();
    await waitUntilDisplayed();
    await action();
  });
}
