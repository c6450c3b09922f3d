// Switches the page to another video.

import { getVideoUrl } from "../core/api.js";
import { showError, showNotice } from "../core/messages.js";
import { resetVideoState, state } from "../core/store.js";
import { waitUntilSaved } from "../data/edit-queue.js";
import { refreshProject, refreshWorkspace } from "../data/sync.js";

export async function openVideo(videoIndex) {
  if (videoIndex === state.videoIndex || !state.workspace?.videos[videoIndex]) return;
  await waitUntilSaved();
  if (state.saveStatus === "offline") return showNotice("This video has edits that are not saved yet.");
  if (state.draft) return;
  history.replaceState(null, "", getVideoUrl(videoIndex));
  resetVideoState(videoIndex);
  // This is not awaited, so that the user can pass a video that is slow to open.
  refreshProject().then(refreshWorkspace).catch(showError);
}
