// The colors of classes and of objects.

import { state } from "./store.js";

const UNKNOWN_CLASS_COLOR = "#9aa4b2";
// Consecutive multiples of the golden angle are far apart, and never repeat.
const GOLDEN_ANGLE_DEGREES = 137.508;

export function getClassColor(label) {
  return state.project?.classes.find(({ name }) => name === label)?.color ?? UNKNOWN_CLASS_COLOR;
}

export function getObjectColor(objectId) {
  const lightness = [88, 80, 74][objectId % 3];
  return `oklch(${lightness}% 0.19 ${(100 + objectId * GOLDEN_ANGLE_DEGREES) % 360})`;
}

/** Returns black or white, whichever is legible on `background`, which is "#rrggbb". */
export function getTextColor(background) {
  const [red, green, blue] = [1, 3, 5].map((start) => Number.parseInt(background.slice(start, start + 2), 16));
  return 0.299 * red + 0.587 * green + 0.114 * blue > 130 ? "#000000" : "#ffffff";
}

export function paintClassChip(element, label) {
  const background = getClassColor(label);
  Object.assign(element.style, { background, color: getTextColor(background) });
}
