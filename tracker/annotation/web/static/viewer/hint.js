// The line under the image, which says what a drag does now.

import { getElement, setText } from "../core/dom.js";
import { getActiveLabel, getDisplayedBox, getSelectedObject, isLocked } from "../core/selectors.js";
import { hasBox, ImageQuality, STATUS_NAMES, Status } from "../core/status.js";
import { state, subscribe } from "../core/store.js";

function getHint() {
  const { project, displayed, proposal, isRedrawing } = state;
  if (!project) return state.displayFailureCount ? "The video could not be opened." : "Opening the video…";
  if (displayed?.quality === ImageQuality.PLACEHOLDER) return `Loading frame ${displayed.frameIndex}…`;
  if (proposal) {
    const position = `${proposal.index + 1} of ${proposal.segments.length}`;
    return `Enter accepts this box, Tab proposes another (${position}), and Esc cancels.`;
  }
  const object = getSelectedObject();
  const addition = `a new ${getActiveLabel()}`;
  if (!object) return `Drag or click to add ${addition}. Click a box to select it.`;
  const { name, id } = object;
  const { status } = getDisplayedBox(id);
  if (isLocked(id)) return `${name} is locked; L unlocks it. Drag to add ${addition}.`;
  const description = `${name} is ${STATUS_NAMES[status]} here.`;
  if (isRedrawing) {
    const confirmation = hasBox(status) && status !== Status.KEYFRAME ? " Enter confirms the box." : "";
    return `${status === Status.KEYFRAME ? "" : description} Drag or click to redraw ${name}.${confirmation} Esc cancels.`;
  }
  if (!hasBox(status) || status === Status.LOST)
    return `${description} Shift-drag draws it. A plain drag adds ${addition}.`;
  return `Drag the box or its edges to correct ${name}, or Shift-drag to redraw it. A drag elsewhere adds ${addition}.`;
}

export function startHint() {
  const keys = ["project", "displayed", "proposal", "selectedId", "isRedrawing", "activeLabel", "lockedIds"];
  subscribe([...keys, "displayFailureCount"], () => setText(getElement("hint"), getHint()));
}
