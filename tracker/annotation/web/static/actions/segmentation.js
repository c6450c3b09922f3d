// Boxes that the segmentation model proposes: for a click, or for a rough box.

import { callApi } from "../core/api.js";
import { showNotice } from "../core/messages.js";
import { getDisplayedBox } from "../core/selectors.js";
import { state, updateState } from "../core/store.js";
import { commitBox } from "./editing.js";

/** Proposes boxes at `point` for the object, or for a new one if `objectId` is null. It edits nothing. */
export async function proposeObject(point, objectId) {
  const { frameIndex } = state.displayed;
  const segments = await callApi("proposals", { frameIndex, point });
  if (state.requestedFrame !== frameIndex || state.draft) return;
  if (segments.length === 0) showNotice("No object was found there. Drag a box instead.");
  updateState({ proposal: segments.length > 0 ? { objectId, segments, index: 0 } : null });
}

export function showNextProposal() {
  const { proposal } = state;
  updateState({ proposal: { ...proposal, index: (proposal.index + 1) % proposal.segments.length } });
}

export function acceptProposal() {
  const { objectId, segments, index } = state.proposal;
  commitBox(objectId, segments[index].box);
}

export async function snapSelectedBox() {
  const { selectedId, displayed } = state;
  const box = await callApi("snap", { frameIndex: displayed.frameIndex, box: getDisplayedBox(selectedId).box });
  if (state.displayed.frameIndex === displayed.frameIndex) commitBox(selectedId, box);
}
