// Polls the server for the project's state, which tracking, other tabs and other programs change.

import { callApi } from "../core/api.js";
import { coalesceCalls, sleep } from "../core/async.js";
import { dismissConnectionError, showError } from "../core/messages.js";
import { findObject, isTracking } from "../core/selectors.js";
import { state, updateState } from "../core/store.js";
import { displayRequestedFrame } from "./display.js";

const TRACKING_POLL_INTERVAL_MS = 250;
const IDLE_POLL_INTERVAL_MS = 700;

/** The revision that the user has seen. The server rejects an edit that is based on another one. */
export const editBase = { revision: null, unsavedCount: 0 };

export const refreshProject = coalesceCalls(async () => {
  const { revision } = editBase;
  const { videoIndex } = state;
  const project = await callApi("state", { version: state.project?.version });
  dismissConnectionError();
  if (project === null || editBase.revision !== revision || state.videoIndex !== videoIndex) return;
  // A new server may have another video under this index.
  if (state.project && project.path !== state.project.path && editBase.unsavedCount === 0) return location.reload();
  // During an edit, a change from elsewhere is not accepted, so that the server detects the conflict.
  const isEditing = state.draft || editBase.unsavedCount > 0;
  if (isEditing && state.project && project.revision !== revision) return;
  if (!isEditing) editBase.revision = project.revision;
  updateState({ project, requestedFrame: Math.min(state.requestedFrame, project.frameCount - 1) });
  if (!findObject(state.selectedId)) updateState({ selectedId: null, selectedSpan: null, isRedrawing: false });
  await displayRequestedFrame();
});

export async function refreshWorkspace() {
  updateState({ workspace: await callApi("/workspace") });
}

export async function pollProject() {
  while (true) {
    // A hidden tab would otherwise keep reopening its video on the server.
    if (!document.hidden || !state.project) await refreshProject().catch(showError);
    const isBusy = isTracking() && !state.project.tracking.isPaused;
    await sleep(isBusy ? TRACKING_POLL_INTERVAL_MS : IDLE_POLL_INTERVAL_MS);
  }
}
