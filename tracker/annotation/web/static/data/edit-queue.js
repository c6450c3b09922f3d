// Sends edits in order. They are kept until the server has them, through a lost connection and through a reload.

import { ConnectionError, callApi, getVideoUrl } from "../core/api.js";
import { coalesceCalls, sleep } from "../core/async.js";
import { showError, showNotice } from "../core/messages.js";
import { state, updateState, waitForState } from "../core/store.js";
import { editBase, refreshProject } from "./sync.js";

const RETRY_INTERVAL_MS = 1000;
const STORAGE_KEY = "edits";
// The page shows the result of these at once. After any other, it is outdated until the server has responded.
const OPTIMISTIC_ACTIONS = ["draw", "rename"];

let queue = [];
let lastSaved = null;
let isOutdated = false;

/** Consecutive edits with the same `coalesceKey` are one step of the history. */
export function submitEdit(edit, coalesceKey = null) {
  // The first entry may have been sent already.
  if (coalesceKey && queue.length > 1 && queue.at(-1).coalesceKey === coalesceKey) queue.pop();
  queue.push({ editId: crypto.randomUUID(), projectPath: state.project.path, edit, coalesceKey });
  isOutdated ||= !OPTIMISTIC_ACTIONS.includes(edit.action);
  if (edit.box) updateState({ pendingBoxes: [...state.pendingBoxes, { objectId: null, ...edit }] });
  if (state.saveStatus !== "offline") updateState({ saveStatus: "saving" });
  storeQueue();
  sendQueue();
}

/** Resolves when the page shows the result of every submitted edit, or when the server is unreachable. */
export function waitUntilCurrent() {
  return waitForState(["saveStatus"], () => !isOutdated || state.saveStatus !== "saving");
}

export function waitUntilSaved() {
  return waitForState(["saveStatus"], () => state.saveStatus !== "saving");
}

/** Sends the edits that were unsaved when this tab was reloaded. */
export async function restoreEdits() {
  window.addEventListener("beforeunload", (event) => {
    if (state.saveStatus === "offline") event.preventDefault();
  });
  const stored = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
  if (!stored?.queue.length) return;
  // A restarted server's link opens the first video.
  if (stored.videoIndex !== state.videoIndex) return location.replace(getVideoUrl(stored.videoIndex));
  ({ queue, lastSaved } = stored);
  editBase.revision = stored.revision;
  updateState({ saveStatus: "saving" });
  storeQueue();
  await sendQueue();
}

function storeQueue() {
  editBase.unsavedCount = queue.length;
  sessionStorage.setItem(
    STORAGE_KEY,
    JSON.stringify({ videoIndex: state.videoIndex, queue, lastSaved, revision: editBase.revision }),
  );
}

const sendQueue = coalesceCalls(async () => {
  if (queue.length === 0) return;
  let saveStatus = "saved";
  while (queue.length > 0) {
    try {
      await sendEdit(queue[0]);
      queue.shift();
    } catch (error) {
      if (error instanceof ConnectionError) {
        updateState({ saveStatus: "offline" });
        showError(error);
        await sleep(RETRY_INTERVAL_MS);
        continue;
      }
      // The later edits were made on the assumption that this one applies.
      showError(new Error(`Not saved${queue.length > 1 ? ` (${queue.length} edits)` : ""}. ${error.message}`));
      saveStatus = "rejected";
      queue = [];
    }
    storeQueue();
  }
  await refreshProject().catch(showError);
  if (queue.length > 0) return;
  isOutdated = false;
  updateState({ saveStatus, pendingBoxes: [] });
});

async function sendEdit({ editId, projectPath, edit, coalesceKey }) {
  const { revision } = editBase;
  const coalesce = coalesceKey !== null && lastSaved?.coalesceKey === coalesceKey && lastSaved.revision === revision;
  // With keepalive, the request outlives a tab that is closed.
  const result = await callApi("edit", { editId, projectPath, revision, coalesce, edit }, { keepalive: true });
  editBase.revision = result.revision;
  lastSaved = { coalesceKey, revision: result.revision };
  if (result.notice) showNotice(result.notice);
  if (result.newObjectId !== null) updateState({ selectedId: result.newObjectId, selectedSpan: null });
}
