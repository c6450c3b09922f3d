// Runs one export on the server, shows its progress, and downloads the result.

import { callApi } from "../core/api.js";
import { sleep } from "../core/async.js";
import { createElement, getElement, setText } from "../core/dom.js";
import { waitUntilSaved } from "../data/edit-queue.js";

const POLL_INTERVAL_MS = 200;
const report = getElement("export-report");
let isCancelled = false;

function setRunning(isRunning) {
  getElement("export-options").disabled = isRunning;
  for (const id of ["export-progress", "export-cancel"]) getElement(id).hidden = !isRunning;
  for (const id of ["export-submit", "export-close"]) getElement(id).hidden = isRunning;
}

function renderProgress({ stage, completedCount, totalCount }) {
  const bar = getElement("export-progress");
  if (totalCount) bar.value = completedCount / totalCount;
  else bar.removeAttribute("value");
  const percentage = totalCount ? ` ${Math.floor(100 * bar.value)}%` : "";
  setText(report, isCancelled ? "Cancelling…" : `${stage}…${percentage}`);
}

async function waitForJob(jobId) {
  while (true) {
    if (isCancelled) await callApi(`/jobs/${jobId}/cancel`);
    const job = await callApi(`/jobs/${jobId}`);
    if (job.state !== "running") return job;
    renderProgress(job);
    await sleep(POLL_INTERVAL_MS);
  }
}

export function cancelExport() {
  isCancelled = true;
}

export async function runExport(route, request) {
  isCancelled = false;
  report.classList.remove("failure");
  setRunning(true);
  renderProgress({ stage: "Exporting" });
  try {
    await waitUntilSaved();
    const jobId = await callApi(route, request);
    const job = await waitForJob(jobId);
    if (job.state === "failed") throw new Error(job.error);
    if (job.state === "cancelled") {
      setText(report, "Cancelled. Nothing was written.");
    } else {
      setText(report, `Wrote ${job.path}\n${job.report}`);
      createElement("a", { href: `/download/${jobId}`, download: "" }).click();
    }
  } catch (error) {
    report.classList.add("failure");
    setText(report, error.message);
  }
  setRunning(false);
}
