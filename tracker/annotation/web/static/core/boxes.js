// Geometry. A box is [x, y, w, h] and a point is [x, y].

export const MIN_BOX_SIZE = 1;

export function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

export function getCenter([x, y, w, h]) {
  return [x + w / 2, y + h / 2];
}

export function computeDistance([x1, y1], [x2, y2]) {
  return Math.hypot(x2 - x1, y2 - y1);
}

export function makeBoxFromCorners([x1, y1], [x2, y2]) {
  return [Math.min(x1, x2), Math.min(y1, y2), Math.abs(x2 - x1), Math.abs(y2 - y1)];
}

export function containsPoint([x, y, w, h], [pointX, pointY], margin = 0) {
  return pointX >= x - margin && pointX <= x + w + margin && pointY >= y - margin && pointY <= y + h + margin;
}

export function clipBox([x, y, w, h], { width, height }) {
  return makeBoxFromCorners(
    [clamp(x, 0, width), clamp(y, 0, height)],
    [clamp(x + w, 0, width), clamp(y + h, 0, height)],
  );
}

/** Returns the edges within `radius` of the point as [horizontal, vertical]: -1 left or top, 1 right or bottom, or 0. */
export function findNearEdges(box, point, radius) {
  if (!containsPoint(box, point, radius)) return [0, 0];
  return [0, 1].map((axis) => {
    const offset = point[axis] - box[axis];
    const size = box[axis + 2];
    // The middle of a small box stays available for moving it.
    const innerRadius = Math.min(radius, size / 4);
    if (offset <= innerRadius) return -1;
    return offset >= size - innerRadius ? 1 : 0;
  });
}

/** Moves `edges`, as `findNearEdges` returns them. With no edges, moves the whole box. */
export function moveEdges([x, y, w, h], [horizontal, vertical], [dx, dy]) {
  if (!horizontal && !vertical) return [x + dx, y + dy, w, h];
  return makeBoxFromCorners(
    [horizontal < 0 ? x + dx : x, vertical < 0 ? y + dy : y],
    [horizontal > 0 ? x + w + dx : x + w, vertical > 0 ? y + h + dy : y + h],
  );
}
