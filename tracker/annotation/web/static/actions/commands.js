// The table of commands, from which the keys, the buttons and the help dialog are derived.
//
// A command has a `title`, `keys` and `run`. With `isEnabled`, it runs only if that returns true, and `isActive` is the
// state of a toggle. `needsFrame` marks a command on the displayed frame or on the selection.

import { callApi } from "../core/api.js";
import { getElement } from "../core/dom.js";
import { dismissError } from "../core/messages.js";
import { getDisplayedBox, getSelectedObject, isLocked } from "../core/selectors.js";
import { hasBox, Status } from "../core/status.js";
import { state, updateState } from "../core/store.js";
import { submitEdit } from "../data/edit-queue.js";
import { refreshProject } from "../data/sync.js";
import { openExportDialog } from "../dialogs/export.js";
import { openImportDialog } from "../dialogs/import.js";
import { openPairDialog } from "../dialogs/pair.js";
import { fitImage, zoomView } from "../viewer/viewport.js";
import { enqueueAction, enqueueFrameAction } from "./command-queue.js";
import * as editing from "./editing.js";
import * as navigation from "./navigation.js";
import * as review from "./review.js";
import * as segmentation from "./segmentation.js";
import { openVideo } from "./videos.js";

const LONG_STEP_FRAME_COUNT = 10;
const ZOOM_STEP = 1.5;

const hasSelection = () => Boolean(getSelectedObject());
const hasSelectedStatus = (test) => () => hasSelection() && test(getDisplayedBox(state.selectedId).status);
const hasSelectedBox = hasSelectedStatus(hasBox);
const hasKeyframe = () => hasSelection() && Boolean(getDisplayedBox(state.selectedId).isKeyframe);
const hasNoKeyframe = () => hasSelection() && !hasKeyframe();
const hasOtherObject = () => hasSelection() && state.project.objects.length > 1;
const stepFrames = (count) => navigation.seekFrame(state.requestedFrame + count);

function defineCommand(title, keys, run, options = {}) {
  return { title, keys, run, ...options };
}

function defineObjectCommand(title, keys, run, options = {}) {
  return defineCommand(title, keys, run, { needsFrame: true, isEnabled: hasSelection, ...options });
}

function defineFrameEdit(title, keys, action, isEnabled) {
  return defineObjectCommand(title, keys, () => editing.editDisplayedFrame(action), { isEnabled });
}

function defineToggle(title, keys, key, options = {}) {
  const toggle = () => updateState({ [key]: !state[key] });
  return defineCommand(title, keys, toggle, { isActive: () => state[key], ...options });
}

function defineRangeToggle(title, keys, kind, options = {}) {
  function isActive() {
    const [start, stop] = editing.getTargetSpan();
    const ranges = state.timelines?.byObjectId.get(state.selectedId)?.ranges[kind] ?? [];
    return ranges.some((range) => range[0] <= start && stop <= range[1]);
  }
  return defineObjectCommand(title, keys, () => editing.toggleRange(kind), { isActive, ...options });
}

function defineNudge(title, modifiers, isResize) {
  const offsets = { "←": [-1, 0], "→": [1, 0], "↑": [0, -1], "↓": [0, 1] };
  const keys = Object.keys(offsets).map((arrow) => `${modifiers}+${arrow}`);
  const nudge = (key) => editing.nudgeSelectedBox(offsets[key.at(-1)], isResize);
  return defineObjectCommand(title, keys, nudge, { isEnabled: hasSelectedBox, keysText: `${modifiers}+arrows` });
}

function defineHistoryCommand(title, keys, action) {
  const isEnabled = () =>
    Boolean(state.project.history[action]) || (action === "undo" && state.saveStatus === "saving");
  return defineCommand(title, keys, () => submitEdit({ action }), { needsFrame: true, isEnabled });
}

/** Leaves the innermost mode. */
function cancelMode() {
  if (state.proposal) updateState({ proposal: null });
  else if (state.selectedSpan) updateState({ selectedSpan: null });
  else navigation.selectObject(null);
}

async function toggleTracking() {
  await callApi("pause", { isPaused: !state.project.tracking.isPaused });
  await refreshProject();
}

function fitViews() {
  fitImage();
  updateState({ timelineSpan: null });
}

/** By the heading in the help dialog. Where commands share a key, the first one that is enabled runs. */
export const COMMAND_GROUPS = {
  Review: {
    nextUncertain: defineCommand("Most uncertain frame", ["N"], review.visitNextUncertainFrame),
    previousUncertain: defineCommand("Back to the previous one", ["P"], review.visitPreviousUncertainFrame),
    laterUncertain: defineCommand("Next uncertain frame in time", ["Shift+N"], () =>
      review.visitAdjacentUncertainFrame(true),
    ),
    earlierUncertain: defineCommand("Previous uncertain frame in time", ["Shift+P"], () =>
      review.visitAdjacentUncertainFrame(false),
    ),
    undo: defineHistoryCommand("Undo", ["Ctrl+Z"], "undo"),
    redo: defineHistoryCommand("Redo", ["Ctrl+Shift+Z", "Ctrl+Y"], "redo"),
    export: defineCommand("Export", ["Ctrl+E"], openExportDialog),
    import: defineCommand("Import", [], openImportDialog),
    editClasses: defineCommand("Edit the classes", [], () => getElement("classes-dialog").showModal()),
    toggleTracking: defineCommand("Stop or resume tracking", [], toggleTracking),
    dismissError: defineCommand("Dismiss", [], dismissError, { worksWithoutProject: true }),
    help: defineCommand("Show the keys", ["?"], () => getElement("help-dialog").showModal()),
  },
  Boxes: {
    acceptProposal: defineObjectCommand("Accept the proposed box", ["Enter"], segmentation.acceptProposal, {
      isEnabled: () => state.proposal !== null,
    }),
    nextProposal: defineCommand("Propose another box", ["Tab"], segmentation.showNextProposal, {
      isEnabled: () => state.proposal !== null,
    }),
    confirm: defineObjectCommand("Confirm the box as a keyframe", ["Enter"], editing.confirmSelectedBox, {
      isEnabled: hasSelectedStatus((status) => hasBox(status) && status !== Status.KEYFRAME),
    }),
    erase: defineFrameEdit("Delete the keyframe", ["Delete", "Backspace"], "erase", hasKeyframe),
    redraw: defineToggle("Redraw the selected object", ["R"], "isRedrawing", {
      needsFrame: true,
      isEnabled: hasSelection,
    }),
    snap: defineObjectCommand("Snap the box to the object", ["G"], segmentation.snapSelectedBox, {
      isEnabled: hasSelectedBox,
    }),
    nudge: defineNudge("Move by a pixel", "Alt", false),
    resize: defineNudge("Resize by a pixel", "Alt+Shift", true),
  },
  Ranges: {
    spanStart: defineObjectCommand("Start the range here", [","], () => editing.setSpanBoundary(0)),
    spanEnd: defineObjectCommand("End the range here", ["."], () => editing.setSpanBoundary(1)),
    reviewed: defineRangeToggle("Reviewed", ["V"], "reviewed"),
    interpolated: defineRangeToggle("Interpolated", ["I"], "interpolated", {
      isEnabled: () => state.selectedSpan !== null,
    }),
    occluded: defineRangeToggle("Occluded", ["O"], "occluded"),
    truncated: defineRangeToggle("Truncated", ["T"], "truncated"),
    absent: defineRangeToggle("Absent in the range", ["A"], "absent", { isEnabled: () => state.selectedSpan !== null }),
    startAbsence: defineFrameEdit("Absent from here", ["A"], "startAbsence", hasNoKeyframe),
    stopAbsence: defineFrameEdit("Absent up to here", ["Shift+A"], "stopAbsence", hasNoKeyframe),
    endAbsence: defineFrameEdit(
      "Present from here",
      ["B"],
      "endAbsence",
      hasSelectedStatus((status) => status === Status.ABSENT),
    ),
  },
  Objects: {
    previousObject: defineCommand("Previous object", ["↑"], () => navigation.selectAdjacentObject(-1)),
    nextObject: defineCommand("Next object", ["↓"], () => navigation.selectAdjacentObject(1)),
    cancel: defineCommand("Cancel, or select nothing", ["Escape"], cancelMode, { needsFrame: true }),
    rename: defineObjectCommand("Rename", ["F2"], () => getElement("name").select()),
    hide: defineObjectCommand("Hide", ["H"], () => editing.toggleObjectSetting("hiddenIds", state.selectedId), {
      isActive: () => state.hiddenIds.includes(state.selectedId),
    }),
    lock: defineObjectCommand("Lock", ["L"], () => editing.toggleObjectSetting("lockedIds", state.selectedId), {
      isActive: () => isLocked(state.selectedId),
    }),
    swap: defineObjectCommand("Swap two from here", ["X"], () => openPairDialog("swap"), { isEnabled: hasOtherObject }),
    merge: defineObjectCommand("Merge two", ["M"], () => openPairDialog("merge"), { isEnabled: hasOtherObject }),
    split: defineFrameEdit("Split here", ["S"], "split", hasSelection),
    delete: defineObjectCommand("Delete the object", ["Shift+Delete", "Shift+Backspace"], () =>
      editing.editSelectedObject("delete"),
    ),
  },
  Playback: {
    play: defineCommand("Play or pause", ["Space"], () => navigation.togglePlayback(1), {
      isActive: () => state.playDirection === 1,
    }),
    playBackward: defineCommand("Play in reverse", ["Shift+Space"], () => navigation.togglePlayback(-1), {
      isActive: () => state.playDirection === -1,
    }),
    slower: defineCommand("Slower", ["<"], () => navigation.changePlaySpeed(-1)),
    faster: defineCommand("Faster", [">"], () => navigation.changePlaySpeed(1)),
    previousFrame: defineCommand("Previous frame", ["←"], () => stepFrames(-1)),
    nextFrame: defineCommand("Next frame", ["→"], () => stepFrames(1)),
    stepBack: defineCommand("Back 10 frames", ["Shift+←"], () => stepFrames(-LONG_STEP_FRAME_COUNT)),
    stepForward: defineCommand("Forward 10 frames", ["Shift+→"], () => stepFrames(LONG_STEP_FRAME_COUNT)),
    firstFrame: defineCommand("First frame", ["Home"], () => stepFrames(-Infinity)),
    lastFrame: defineCommand("Last frame", ["End"], () => stepFrames(Infinity)),
    previousKeyframe: defineCommand("Previous keyframe", ["["], () => navigation.seekAdjacentKeyframe(false)),
    nextKeyframe: defineCommand("Next keyframe", ["]"], () => navigation.seekAdjacentKeyframe(true)),
  },
  View: {
    fit: defineCommand("Fit the image and the timeline", ["F"], fitViews),
    zoomIn: defineCommand("Zoom in", ["+", "="], () => zoomView(ZOOM_STEP)),
    zoomOut: defineCommand("Zoom out", ["-"], () => zoomView(1 / ZOOM_STEP)),
    follow: defineToggle("Follow the selected object", ["C"], "followsSelection"),
    trail: defineToggle("Motion trail", ["W"], "showsTrail"),
    masks: defineToggle("Masks", ["K"], "showsMasks"),
    previousVideo: defineCommand("Previous video", ["PageUp"], () => openVideo(state.videoIndex - 1), {
      worksWithoutProject: true,
    }),
    nextVideo: defineCommand("Next video", ["PageDown"], () => openVideo(state.videoIndex + 1), {
      worksWithoutProject: true,
    }),
  },
};

export const COMMANDS = Object.assign({}, ...Object.values(COMMAND_GROUPS));

export function isCommandEnabled(command) {
  return state.project ? (command.isEnabled?.() ?? true) : Boolean(command.worksWithoutProject);
}

/** Runs the first of `candidates` that is enabled when its turn comes. */
export function runCommand(candidates, key) {
  const enqueue = candidates[0].needsFrame ? enqueueFrameAction : enqueueAction;
  enqueue(() => candidates.find(isCommandEnabled)?.run(key));
}
