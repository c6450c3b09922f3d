// The class list that all videos share, and the dialog that edits it.

import { enqueueAction, enqueueFrameAction } from "../actions/command-queue.js";
import { chooseClass } from "../actions/editing.js";
import { callApi } from "../core/api.js";
import { getElement, renderList, setFieldValue, setOptions, setText } from "../core/dom.js";
import { DEFAULT_LABEL, getActiveLabel, getSelectedObject } from "../core/selectors.js";
import { state, subscribe, updateState } from "../core/store.js";
import { waitUntilSaved } from "../data/edit-queue.js";
import { refreshProject } from "../data/sync.js";

const HOTKEYS = [..."1234567890"];

async function changeClasses(route, body) {
  await waitUntilSaved();
  await callApi(`/classes/${route}`, body).catch((error) => {
    throw new Error(`Not saved. ${error.message}`);
  });
  await refreshProject();
}

function renderClassButton(button, { name, color, hotkey }) {
  button.dataset.name = name;
  button.title = name;
  button.ariaPressed = String(name === (getSelectedObject()?.label ?? getActiveLabel()));
  button.querySelector(".swatch").style.background = color;
  setText(button.querySelector(".name"), name);
  setText(button.querySelector("kbd"), hotkey ?? "");
}

function renderClassForm(form, objectClass) {
  form.dataset.id = objectClass.id;
  setText(form.querySelector("output"), String(objectClass.id));
  setOptions(form.querySelector("select"), [["", "none"], ...HOTKEYS.map((key) => [key, key])]);
  for (const field of form.querySelectorAll("[name]")) setFieldValue(field, objectClass[field.name] ?? "");
}

function renderClasses() {
  if (!state.project) return;
  const { classes } = state.project;
  renderList(getElement("classes"), classes, "class-template", renderClassButton);
  renderList(getElement("class-forms"), classes, "class-form-template", renderClassForm);
}

function submitDialogChange(target, route, values) {
  const classId = Number(target.closest("[data-id]").dataset.id);
  enqueueAction(async () => {
    setText(getElement("classes-error"), "");
    await changeClasses(route, { classId, ...values }).catch((error) => {
      if (!getElement("classes-dialog").open) throw error;
      setText(getElement("classes-error"), error.message);
    });
    renderClasses();
  });
}

export function startClasses() {
  getElement("classes").addEventListener("click", ({ target }) => {
    const name = target.closest("[data-name]")?.dataset.name;
    if (name) enqueueFrameAction(() => chooseClass(name));
  });
  const newClassField = getElement("new-class");
  newClassField.addEventListener("keydown", (event) => {
    if (event.key === "Escape") newClassField.value = "";
  });
  newClassField.addEventListener("change", () => {
    const name = newClassField.value.trim();
    newClassField.value = "";
    if (!name) return;
    enqueueFrameAction(async () => {
      await changeClasses("add", { name });
      // A selected object that already has a class keeps it, because the new class is usually for the next object.
      if (getSelectedObject()?.label === DEFAULT_LABEL) chooseClass(name);
      else updateState({ activeLabel: name });
    });
  });
  const forms = getElement("class-forms");
  forms.addEventListener("change", ({ target }) => {
    submitDialogChange(target, "update", { [target.name]: target.value.trim() });
  });
  forms.addEventListener("click", ({ target }) => {
    if (target.matches("button")) submitDialogChange(target, "remove");
  });
  subscribe(["project", "selectedId", "activeLabel"], renderClasses);
}
