// Uploads an annotation file, and reports what the import did.

import { callApi } from "../core/api.js";
import { getElement, setText } from "../core/dom.js";
import { waitUntilSaved } from "../data/edit-queue.js";
import { refreshProject } from "../data/sync.js";

const form = getElement("import-form");
const report = getElement("import-report");

export function openImportDialog() {
  form.reset();
  setText(report, "");
  getElement("import-dialog").showModal();
}

async function importFile(event) {
  event.preventDefault();
  const { file, ...options } = Object.fromEntries(new FormData(form));
  const query = new URLSearchParams([["fileName", file.name], ...Object.entries(options).filter(([, value]) => value)]);
  const button = getElement("import-submit");
  button.disabled = true;
  report.classList.remove("failure");
  setText(report, "Importing…");
  try {
    await waitUntilSaved();
    const sentences = await callApi(`import?${query}`, file);
    await refreshProject();
    setText(report, sentences.join("\n"));
  } catch (error) {
    report.classList.add("failure");
    setText(report, error.message);
  }
  button.disabled = false;
}

export function connectImportDialog() {
  form.addEventListener("submit", importFile);
}
