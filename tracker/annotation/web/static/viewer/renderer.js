// Draws the displayed frame and its overlays.

import { getClassColor, getObjectColor, getTextColor } from "../core/colors.js";
import { createDrawScheduler, resetCanvas } from "../core/dom.js";
import { findObject, getActiveLabel, getVisibleShapes, isLocked } from "../core/selectors.js";
import { ImageQuality, STATUS_NAMES, Status } from "../core/status.js";
import { state, subscribe } from "../core/store.js";
import { canvas, getImageSize, getView } from "./viewport.js";

const NEW_BOX_COLOR = "#ffffff";
const PROPOSAL_MASK_COLOR = "#2f8cff";
const OUTLINE_COLOR = "#000000b0";
const TAG_HEIGHT = 17;
const TAG_PADDING = 4;
const TAG_MARGIN = 3;
// Where there is no room above a box, the tag is inside it if it is taller than this, and otherwise below it.
const MAX_COVERABLE_HEIGHT = 80;
const MAX_TAG_TEXT_LENGTH = 24;
const HANDLE_SIZE = 5;
// With more boxes than this, only the selected one's tag has more than its class.
const MAX_NAMED_BOX_COUNT = 12;
// From this scale on, pixels are drawn as squares.
const MIN_PIXELATED_SCALE = 4;

function drawViewer() {
  const context = resetCanvas(canvas);
  const { displayed, draft, proposal } = state;
  if (!displayed) return;
  const { scale, offset } = getView();
  const toScreenPoint = (point) => point.map((value, axis) => value * scale + offset[axis]);
  const toScreenBox = ([x, y, w, h]) => [...toScreenPoint([x, y]), w * scale, h * scale];
  canvas.dataset.view = [scale, ...offset].join();

  const isPlaceholder = displayed.quality === ImageQuality.PLACEHOLDER;
  context.imageSmoothingEnabled = scale < MIN_PIXELATED_SCALE;
  context.globalAlpha = isPlaceholder ? 0.4 : 1;
  context.drawImage(displayed.image, ...toScreenBox([0, 0, ...getImageSize()]));
  context.globalAlpha = 1;
  if (isPlaceholder) return;

  context.font = "600 11px system-ui, sans-serif";
  context.textBaseline = "middle";
  context.lineJoin = "round";
  const shapes = getVisibleShapes().filter(({ id }) => id !== draft?.objectId || !draft.box);
  shapes.sort((first, second) => (first.id === state.selectedId) - (second.id === state.selectedId));
  if (state.masks?.frameIndex === displayed.frameIndex) {
    for (const { id } of shapes) drawMask(context, state.masks.polygonsById.get(id), toScreenPoint, getObjectColor(id));
  }
  if (state.trail?.objectId === state.selectedId) drawTrail(context, state.trail, toScreenPoint);
  for (const shape of shapes) drawShape(context, shape, toScreenBox(shape.box), shapes.length <= MAX_NAMED_BOX_COUNT);

  for (const { objectId, frameIndex, box } of state.pendingBoxes) {
    if (objectId === null && frameIndex === displayed.frameIndex) drawDraft(context, null, toScreenBox(box));
  }
  if (draft?.box) drawDraft(context, draft.objectId, toScreenBox(draft.box));
  if (proposal) {
    const { box, polygons } = proposal.segments[proposal.index];
    drawMask(context, polygons, toScreenPoint, PROPOSAL_MASK_COLOR);
    drawDraft(context, proposal.objectId, toScreenBox(box), [6, 4]);
  }
}

/** Strokes `path` over a dark outline, so that it is visible on any image. */
function strokePath(context, path, color, lineWidth, dash = []) {
  context.setLineDash(dash);
  Object.assign(context, { strokeStyle: OUTLINE_COLOR, lineWidth: lineWidth + 1.5 });
  context.stroke(path);
  Object.assign(context, { strokeStyle: color, lineWidth });
  context.stroke(path);
}

function strokeBox(context, box, color, lineWidth, dash) {
  const path = new Path2D();
  path.rect(...box);
  strokePath(context, path, color, lineWidth, dash);
}

function drawShape(context, shape, box, showsName) {
  const isSelected = shape.id === state.selectedId;
  const color = getObjectColor(shape.id);
  const dash = { [Status.LOST]: [2, 5], [Status.UNCERTAIN]: [8, 4] }[shape.status];
  strokeBox(context, box, color, isSelected ? 2.5 : 2, dash);
  const notes = [
    dash && (isSelected || shape.status === Status.LOST) && STATUS_NAMES[shape.status],
    shape.isOccluded && "occluded",
    shape.isTruncated && "truncated",
    isLocked(shape.id) && "locked",
  ].filter(Boolean);
  const parts = [[shape.label, getClassColor(shape.label)]];
  if (showsName || isSelected) {
    // A default name starts with the class, which the tag already has.
    const name = shape.name.startsWith(`${shape.label} `) ? shape.name.slice(shape.label.length + 1) : shape.name;
    parts.push([shape.isKeyframe ? `${name} ◆` : name, null, color]);
    parts.push(...notes.map((note) => [note]));
  }
  drawTag(context, box, parts);
  if (isSelected && !isLocked(shape.id)) drawHandles(context, box, color);
}

function drawDraft(context, objectId, box, dash) {
  const object = findObject(objectId);
  const color = object ? getObjectColor(objectId) : NEW_BOX_COLOR;
  const label = object?.label ?? getActiveLabel();
  strokeBox(context, box, color, 1.5, dash);
  drawTag(context, box, [
    [label, getClassColor(label)],
    [object?.name ?? "new", null, color],
  ]);
}

/** Draws `parts` beside the box. Each is [text, background, text color]. */
function drawTag(context, [x, y, w, h], parts) {
  if (x + w < 0 || y + h < 0) return;
  let left = Math.max(x - 1, 0);
  const fitsAbove = y >= TAG_HEIGHT + TAG_MARGIN;
  const top = fitsAbove || h > MAX_COVERABLE_HEIGHT ? Math.max(y - TAG_HEIGHT - TAG_MARGIN, 0) : y + h + TAG_MARGIN;
  for (const [fullText, background, color = "#ffffff"] of parts) {
    const text = fullText.length > MAX_TAG_TEXT_LENGTH ? `${fullText.slice(0, MAX_TAG_TEXT_LENGTH)}…` : fullText;
    const width = Math.ceil(context.measureText(text).width) + 2 * TAG_PADDING;
    context.fillStyle = background ?? "#0d1015d8";
    context.fillRect(left, top, width, TAG_HEIGHT);
    context.fillStyle = background ? getTextColor(background) : color;
    context.fillText(text, left + TAG_PADDING, top + TAG_HEIGHT / 2 + 1);
    left += width;
  }
}

function drawHandles(context, [x, y, w, h], color) {
  const path = new Path2D();
  for (const cornerX of [x, x + w]) {
    for (const cornerY of [y, y + h]) {
      path.rect(cornerX - HANDLE_SIZE / 2, cornerY - HANDLE_SIZE / 2, HANDLE_SIZE, HANDLE_SIZE);
    }
  }
  strokePath(context, path, color, 1);
  context.fillStyle = "#ffffff";
  context.fill(path);
}

/** Returns a path through `points`, with a break at each null. */
function makePolyline(points, toScreenPoint) {
  const path = new Path2D();
  points.forEach((point, index) => {
    if (point && points[index - 1]) path.lineTo(...toScreenPoint(point));
    else if (point) path.moveTo(...toScreenPoint(point));
  });
  return path;
}

/** The past is solid, and the future is dotted. */
function drawTrail(context, { objectId, start, centers }, toScreenPoint) {
  const currentIndex = Math.max(state.displayed.frameIndex - start, 0);
  const color = getObjectColor(objectId);
  strokePath(context, makePolyline(centers.slice(0, currentIndex + 1), toScreenPoint), color, 2);
  strokePath(context, makePolyline(centers.slice(currentIndex), toScreenPoint), color, 2, [2, 4]);
}

function drawMask(context, polygons, toScreenPoint, color) {
  const path = new Path2D();
  for (const polygon of polygons ?? []) path.addPath(makePolyline([...polygon, polygon[0]], toScreenPoint));
  Object.assign(context, { fillStyle: color, globalAlpha: 0.35 });
  context.fill(path, "evenodd");
  context.globalAlpha = 1;
  strokePath(context, path, color, 1);
}

export function startViewerRendering() {
  const scheduleDraw = createDrawScheduler(drawViewer);
  const objectKeys = ["project", "selectedId", "hiddenIds", "lockedIds", "pendingBoxes"];
  subscribe(["displayed", "draft", "proposal", "trail", "masks", ...objectKeys], scheduleDraw);
  canvas.addEventListener("viewchange", scheduleDraw);
  new ResizeObserver(drawViewer).observe(canvas);
}
