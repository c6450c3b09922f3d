// The timeline's rows: each object's heading, and the data of those that are in view.

import { toggleObjectSetting } from "../actions/editing.js";
import { selectObject } from "../actions/navigation.js";
import { callApi } from "../core/api.js";
import { coalesceCalls } from "../core/async.js";
import { clamp } from "../core/boxes.js";
import { getObjectColor, paintClassChip } from "../core/colors.js";
import { getElement, renderList, setText } from "../core/dom.js";
import { showError } from "../core/messages.js";
import { state, subscribe, updateState } from "../core/store.js";
import { canvas, getVisibleRows, getVisibleSpan, rowList } from "./layout.js";

const MAX_BIN_COUNT = 4096;
const PIXELS_PER_BIN = 2;

const loadTimelines = coalesceCalls(async () => {
  if (!state.project) return;
  const { videoIndex } = state;
  const objectIds = new Set(getVisibleRows().map(({ object }) => object.id));
  if (state.selectedId !== null) objectIds.add(state.selectedId);
  const span = getVisibleSpan();
  const binCount = clamp(Math.floor(canvas.clientWidth / PIXELS_PER_BIN), 1, MAX_BIN_COUNT);
  const timelines = await callApi("timelines", { objectIds: [...objectIds], span, binCount });
  if (state.videoIndex !== videoIndex) return;
  updateState({ timelines: { span, byObjectId: new Map(timelines.map((timeline) => [timeline.objectId, timeline])) } });
});

function renderRow(row, { id, name, label }) {
  row.dataset.id = id;
  row.ariaCurrent = String(id === state.selectedId);
  row.style.setProperty("--object-color", getObjectColor(id));
  row.title = `${name} (${label})`;
  setText(row.querySelector(".name"), name);
  setText(row.querySelector(".chip"), label);
  paintClassChip(row.querySelector(".chip"), label);
  for (const button of row.querySelectorAll("[data-setting]")) {
    button.ariaPressed = String(state[button.dataset.setting].includes(id));
  }
}

function renderRows() {
  const objects = state.project?.objects ?? [];
  renderList(rowList, objects, "row-template", renderRow);
  getElement("timeline-empty").hidden = objects.length > 0;
}

function handleClick({ target }) {
  const row = target.closest(".row");
  if (!row) return;
  const setting = target.closest("[data-setting]")?.dataset.setting;
  if (setting) toggleObjectSetting(setting, Number(row.dataset.id));
  else selectObject(Number(row.dataset.id));
}

export function startRows() {
  const reloadTimelines = () => loadTimelines().catch(showError);
  let revealedId = null;
  subscribe(["project", "selectedId", "hiddenIds", "lockedIds"], () => {
    renderRows();
    const row = rowList.querySelector('[aria-current="true"]');
    if (row && revealedId !== state.selectedId) row.scrollIntoView({ block: "nearest" });
    revealedId = row ? state.selectedId : null;
  });
  subscribe(["project", "selectedId", "timelineSpan"], reloadTimelines);
  rowList.addEventListener("scroll", reloadTimelines);
  rowList.addEventListener("click", handleClick);
  new ResizeObserver(reloadTimelines).observe(canvas);
}
