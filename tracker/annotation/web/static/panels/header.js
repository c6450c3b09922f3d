// The header: the video's name, and the state of saving, tracking and review.

import { getElement, setText } from "../core/dom.js";
import { isTracking } from "../core/selectors.js";
import { state, subscribe } from "../core/store.js";

const SAVE_STATUS_TEXTS = { saved: "Saved", saving: "Saving…", offline: "Not saved", rejected: "Not saved" };

/** Returns a few words on what remains to be done in a video. */
export function describeSummary(summary) {
  if (!summary) return "Not opened yet";
  if (!summary.objectCount) return "No objects yet";
  if (summary.isFinished) return "Nothing left to review";
  const percentage = Math.ceil(100 * (1 - summary.finishedFraction));
  return `${percentage}% left to ${summary.uncertainCount ? "review" : "track"}`;
}

function renderHeader() {
  if (!state.project) {
    setText(getElement("title"), state.workspace?.videos[state.videoIndex]?.name ?? "");
    setText(getElement("review-status"), "");
    getElement("tracking").hidden = true;
    return;
  }
  const { title, history, tracking, summary } = state.project;
  document.title = `${title} · siamfc`;
  setText(getElement("title"), title);
  setText(getElement("save-status"), SAVE_STATUS_TEXTS[state.saveStatus]);
  getElement("save-status").dataset.status = state.saveStatus;
  getElement("undo").title = `Undo (Ctrl+Z): ${history.undo ?? "nothing"}`;
  getElement("redo").title = `Redo (Ctrl+Shift+Z): ${history.redo ?? "nothing"}`;

  getElement("tracking").hidden = !isTracking();
  Object.assign(getElement("tracking-bar"), { max: tracking.totalCount || 1, value: tracking.completedCount });
  setText(getElement("tracking-text"), tracking.error ?? (tracking.isPaused ? "Tracking stopped" : "Tracking"));
  getElement("tracking-text").title = tracking.error ?? "";
  setText(getElement("tracking-toggle"), tracking.isPaused ? "Resume" : "Stop");

  setText(getElement("review-status"), describeSummary(summary));
  getElement("review").classList.toggle("finished", summary.isFinished);
  getElement("review").classList.toggle("unfinished", summary.uncertainCount > 0);
}

export function startHeader() {
  subscribe(["project", "workspace", "videoIndex", "saveStatus"], renderHeader);
}
