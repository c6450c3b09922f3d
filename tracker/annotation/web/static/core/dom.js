// Helpers for elements and canvases. Text is only ever inserted as text nodes.

export function getElement(id) {
  return document.getElementById(id);
}

export function createElement(tagName, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tagName), properties);
  element.append(...children);
  return element;
}

export function cloneTemplate(id) {
  return getElement(id).content.firstElementChild.cloneNode(true);
}

/** Updates one child of `container` for each item. Children are reused, so that they keep the focus and a press. */
export function renderList(container, items, templateId, renderItem) {
  while (container.children.length > items.length) container.lastElementChild.remove();
  items.forEach((item, index) => {
    renderItem(container.children[index] ?? container.appendChild(cloneTemplate(templateId)), item, index);
  });
}

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Sets the options of a `select` from [value, text] pairs, unless they are unchanged, which would close its list. */
export function setOptions(select, pairs) {
  const current = [...select.options].map(({ value, textContent }) => [value, textContent]);
  if (JSON.stringify(current) === JSON.stringify(pairs.map((pair) => pair.map(String)))) return;
  select.replaceChildren(...pairs.map(([value, text]) => new Option(text, value)));
}

/** Sets a field's value, unless the user is typing in it. */
export function setFieldValue(field, value) {
  if (document.activeElement !== field) field.value = value;
}

export function formatCount(count, singular, plural = `${singular}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? singular : plural}`;
}

/** Clears a canvas, and returns a context that draws sharply in CSS pixels. */
export function resetCanvas(canvas) {
  const width = Math.round(canvas.clientWidth * devicePixelRatio);
  const height = Math.round(canvas.clientHeight * devicePixelRatio);
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d");
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/** Returns a function that schedules one call of `draw` before the next repaint. */
export function createDrawScheduler(draw) {
  let isScheduled = false;
  return () => {
    if (isScheduled) return;
    isScheduled = true;
    requestAnimationFrame(() => {
      isScheduled = false;
      draw();
    });
  };
}

/** Follows the drag that `event` starts on `element`. Escape cancels it, and other keys are ignored meanwhile. */
export function trackDrag(element, event, { onMove, onEnd = () => {}, onCancel = () => {} }) {
  const controller = new AbortController();
  const options = { signal: controller.signal, capture: true };
  const finishWith = (callback) => (finalEvent) => {
    controller.abort();
    callback(finalEvent);
  };
  const handleKey = (keyEvent) => {
    keyEvent.stopPropagation();
    if (keyEvent.key === "Escape") finishWith(onCancel)();
  };
  element.setPointerCapture(event.pointerId);
  element.addEventListener("pointermove", onMove, options);
  element.addEventListener("pointerup", finishWith(onEnd), options);
  element.addEventListener("pointercancel", finishWith(onCancel), options);
  window.addEventListener("keydown", handleKey, options);
}
