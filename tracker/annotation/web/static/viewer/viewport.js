// The zoom and the pan of the image: screen = image * scale + offset, in CSS pixels of the canvas.

import { clamp, getCenter } from "../core/boxes.js";
import { getElement } from "../core/dom.js";
import { state } from "../core/store.js";

const MAX_SCALE = 40;
// A revealed box takes at most this fraction of the canvas, and a followed one at first about this fraction.
const MAX_BOX_FRACTION = 0.8;
const FOLLOWED_BOX_FRACTION = 0.35;

export const canvas = getElement("viewer");
// Null fits the image to the canvas, whatever its size.
let customView = null;

export function getImageSize() {
  const { width, height } = state.project ?? state.displayed?.image ?? { width: 1, height: 1 };
  return [width, height];
}

function getCanvasSize() {
  return [canvas.clientWidth, canvas.clientHeight];
}

/** Returns the scale at which `size` fills the canvas. */
function computeFillingScale([width, height]) {
  return Math.min(canvas.clientWidth / width, canvas.clientHeight / height);
}

/** Returns { scale, offset }. */
export function getView() {
  const scale = customView?.scale ?? computeFillingScale(getImageSize());
  const center = customView?.center ?? getImageSize().map((side) => side / 2);
  return { scale, center, offset: getCanvasSize().map((side, axis) => side / 2 - center[axis] * scale) };
}

function setView(view) {
  customView = view;
  canvas.dispatchEvent(new Event("viewchange"));
}

function centerView(center, scale) {
  const imageSize = getImageSize();
  setView({ scale, center: center.map((value, axis) => clamp(value, 0, imageSize[axis])) });
}

function clampScale(scale) {
  return clamp(scale, Math.min(computeFillingScale(getImageSize()) / 2, 1), MAX_SCALE);
}

export function toImagePoint({ offsetX, offsetY }) {
  const { scale, offset } = getView();
  return [(offsetX - offset[0]) / scale, (offsetY - offset[1]) / scale];
}

export function fitImage() {
  setView(null);
}

/** Keeps `fixedPoint` of the image at its position on the screen. */
export function zoomView(factor, fixedPoint = getView().center) {
  const { scale, center } = getView();
  const newScale = clampScale(scale * factor);
  centerView(
    fixedPoint.map((value, axis) => value + ((center[axis] - value) * scale) / newScale),
    newScale,
  );
}

export function panView(screenOffset) {
  const { scale, center } = getView();
  centerView(
    center.map((value, axis) => value - screenOffset[axis] / scale),
    scale,
  );
}

/** Pans, and zooms out if necessary, unless the whole image or the whole box is in view. */
export function revealBox(box) {
  const { scale, offset } = getView();
  const isInView = getCanvasSize().every(
    (side, axis) => box[axis] * scale + offset[axis] >= 0 && (box[axis] + box[axis + 2]) * scale + offset[axis] <= side,
  );
  if (!customView || isInView) return;
  centerView(getCenter(box), Math.min(scale, MAX_BOX_FRACTION * computeFillingScale(box.slice(2))));
}

/** Centers the box. A view that is not zoomed also zooms in on it. */
export function followBox(box) {
  const initialScale = Math.max(getView().scale, FOLLOWED_BOX_FRACTION * computeFillingScale(box.slice(2)));
  centerView(getCenter(box), customView?.scale ?? clampScale(initialScale));
}
