// Messages over the image: a notice that expires, an error that stays until it is dismissed, and a lost connection.

import { ConnectionError } from "./api.js";
import { getElement } from "./dom.js";
import { state, updateState } from "./store.js";

const NOTICE_DURATION_MS = 5000;
let noticeTimer;

function showMessage(id, text) {
  getElement(id).querySelector("span").textContent = text;
  getElement(id).hidden = !text;
}

export function showNotice(text) {
  showMessage("notice", text);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => showMessage("notice", ""), NOTICE_DURATION_MS);
}

export function showError(error) {
  showMessage(error instanceof ConnectionError ? "connection-error" : "error", error.message);
}

export function dismissError() {
  showMessage("error", "");
  if (state.saveStatus === "rejected") updateState({ saveStatus: "saved" });
}

export function dismissConnectionError() {
  showMessage("connection-error", "");
}
