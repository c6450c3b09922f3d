// The export dialog: the choice of format, objects and frames, and the counts that result.

import { callApi } from "../core/api.js";
import { coalesceCalls } from "../core/async.js";
import { formatCount, getElement, renderList, setText } from "../core/dom.js";
import { state, subscribe } from "../core/store.js";
import { cancelExport, runExport } from "./export-job.js";

const DATASET_PREFIX = "dataset:";
const DATASET_FORMATS = [
  {
    name: "yolo",
    description: "For Ultralytics and supervision: images/ and labels/, each with train and val, and data.yaml.",
  },
  {
    name: "coco",
    description: "For Detectron2, MMDetection and DETR: train/, val/ and annotations/instances_SPLIT.json.",
  },
];

const dialog = getElement("export-dialog");
const form = getElement("export-form");
const fields = form.elements;
const objectList = getElement("export-objects");

function isDataset() {
  return fields.format.value.startsWith(DATASET_PREFIX);
}

function readRequest() {
  const formatName = fields.format.value.replace(DATASET_PREFIX, "");
  const every = fields.every.valueAsNumber;
  if (isDataset()) {
    return {
      formatName,
      every,
      valFraction: fields.valPercentage.valueAsNumber / 100,
      dropDuplicates: fields.dropDuplicates.checked,
      reviewedOnly: fields.reviewedOnly.checked,
    };
  }
  const objectIds = [...objectList.querySelectorAll(":checked")].map(({ value }) => Number(value));
  return { formatName, every, objectIds, span: [fields.first.valueAsNumber, fields.last.valueAsNumber + 1] };
}

function describeDataset() {
  const summaries = state.workspace.videos.map(({ summary }, index) =>
    index === state.videoIndex ? state.project.summary : summary,
  );
  const started = summaries.filter((summary) => summary?.objectCount);
  const unfinishedCount = started.filter(({ isFinished }) => !isFinished).length;
  const counts = `${formatCount(started.length, "video")} with objects, of ${summaries.length}`;
  const warning = unfinishedCount ? ` Review is not finished in ${unfinishedCount}.` : "";
  return `${counts}.${warning} Frames on which an object is lost or not tracked are left out.`;
}

async function describeSelection() {
  const counts = await callApi("export-counts", readRequest());
  const classCounts = counts.boxCountsByClass.map(([label, count]) => `${label} ${count.toLocaleString("en")}`);
  const sentences = [`${formatCount(counts.boxCount, "box", "boxes")} on ${formatCount(counts.frameCount, "frame")}`];
  if (classCounts.length > 0) sentences.push(`By class: ${classCounts.join(", ")}`);
  if (counts.untrackedFrameCount) {
    sentences.push(`Left out because an object is not tracked: ${formatCount(counts.untrackedFrameCount, "frame")}`);
  }
  return `${sentences.join(". ")}.`;
}

const renderCounts = coalesceCalls(async () => {
  let text = "";
  if (form.matches(":valid")) {
    text = isDataset() ? describeDataset() : await describeSelection().catch((error) => error.message);
  }
  setText(getElement("export-counts"), text);
});

function renderOptions() {
  const [shown, hidden] = isDataset() ? ["dataset", "video"] : ["video", "dataset"];
  Object.assign(getElement(`export-${shown}-options`), { hidden: false, disabled: false });
  Object.assign(getElement(`export-${hidden}-options`), { hidden: true, disabled: true });
  const checked = form.querySelector("[name=format]:checked");
  setText(getElement("export-description"), checked.parentElement.title);
  fields.last.min = fields.first.value;
  renderCounts();
}

function renderFormats(listId, formats, prefix) {
  renderList(getElement(listId), formats, "format-template", (label, { name, description }) => {
    label.title = description;
    label.querySelector("input").value = prefix + name;
    setText(label.querySelector("span"), name);
  });
}

function setAllObjects(isChecked) {
  for (const checkbox of objectList.querySelectorAll("input")) checkbox.checked = isChecked;
}

export function openExportDialog() {
  const { project, workspace, selectedSpan } = state;
  renderFormats("dataset-formats", DATASET_FORMATS, DATASET_PREFIX);
  renderFormats("video-formats", workspace.formats, "");
  if (!fields.format.value) fields.format.value = `${DATASET_PREFIX}yolo`;
  renderList(objectList, project.objects, "export-object-template", (label, object) => {
    label.querySelector("input").value = object.id;
    setText(label.querySelector("span"), `${object.name} (${object.label})`);
  });
  fields.allObjects.checked = true;
  setAllObjects(true);
  const [start, stop] = selectedSpan ?? [0, project.frameCount];
  Object.assign(fields.first, { value: start, max: project.frameCount - 1 });
  Object.assign(fields.last, { value: stop - 1, max: project.frameCount - 1 });
  setText(getElement("export-report"), "");
  renderOptions();
  dialog.showModal();
}

export function connectExportDialog() {
  fields.allObjects.addEventListener("input", () => setAllObjects(fields.allObjects.checked));
  form.addEventListener("input", renderOptions);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    runExport(isDataset() ? "dataset" : "export", readRequest());
  });
  getElement("export-cancel").addEventListener("click", cancelExport);
  dialog.addEventListener("close", cancelExport);
  subscribe(["project"], () => dialog.open && !getElement("export-options").disabled && renderCounts());
}
