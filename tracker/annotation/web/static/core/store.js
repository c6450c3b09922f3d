// The page's state. Modules read `state`, change it with `updateState`, and subscribe to the keys that they display.

// The part that starts anew with each video.
const INITIAL_VIDEO_STATE = {
  // The server's description of the video. It is null until it is loaded.
  project: null,
  // The position of the playhead, and what the viewer shows: { frameIndex, image, quality, time, boxes }.
  requestedFrame: 0,
  displayed: null,
  // The number of frames that have failed to load.
  displayFailureCount: 0,
  selectedId: null,
  // The selected object's selected frames, as [start, stop).
  selectedSpan: null,
  // Whether a drag on the image draws the selected object's box, instead of a new object.
  isRedrawing: false,
  // The drag on the image that is in progress: { objectId, box }.
  draft: null,
  // The objects that were found at a click: { frameIndex, point, objectId, segments, index }.
  proposal: null,
  // Boxes that have been drawn, but that the server has not yet sent back: { objectId, frameIndex, box }.
  pendingBoxes: [],
  // 1 or -1 during playback, and otherwise 0.
  playDirection: 0,
  // The frames that the timeline shows, as [start, stop), or null for all.
  timelineSpan: null,
  // The visible rows: { span, byObjectId }.
  timelines: null,
  // The selected object's path, and the outlines of the objects: each is { frameIndex, ... } or null.
  trail: null,
  masks: null,
  hiddenIds: [],
  lockedIds: [],
};
// These keys survive a reload of the tab.
const STORED_VIDEO_KEYS = ["hiddenIds", "lockedIds", "requestedFrame", "selectedId"];
const STORED_SETTING_KEYS = ["playSpeed", "activeLabel", "showsTrail", "showsMasks", "followsSelection"];

export const state = {
  ...INITIAL_VIDEO_STATE,
  videoIndex: Number(new URLSearchParams(location.search).get("video")),
  // The server's description of all videos. It is null until it is loaded.
  workspace: null,
  // "saved", "saving", "offline" or "rejected".
  saveStatus: "saved",
  playSpeed: 1,
  activeLabel: null,
  showsTrail: false,
  showsMasks: false,
  followsSelection: false,
};

const subscriptions = [];
const changedKeys = new Set();

/** Subscribers are called once for all the changes of a synchronous run. */
export function updateState(changes) {
  for (const [key, value] of Object.entries(changes)) {
    if (state[key] === value) continue;
    state[key] = value;
    if (changedKeys.size === 0) queueMicrotask(notifySubscribers);
    changedKeys.add(key);
  }
}

function notifySubscribers() {
  const notified = subscriptions.filter(({ keys }) => keys.some((key) => changedKeys.has(key)));
  changedKeys.clear();
  for (const { callback } of notified) callback();
}

/** Calls `callback` now, and after every change of one of `keys`. */
export function subscribe(keys, callback) {
  subscriptions.push({ keys, callback });
  callback();
}

/** Resolves when `condition`, which depends on `keys`, is true. */
export function waitForState(keys, condition) {
  const { promise, resolve } = Promise.withResolvers();
  const subscription = { keys, callback: () => condition() && resolve() };
  subscriptions.push(subscription);
  subscription.callback();
  return promise.finally(() => subscriptions.splice(subscriptions.indexOf(subscription), 1));
}

function readStoredState(scope) {
  return JSON.parse(sessionStorage.getItem(scope)) ?? {};
}

function storeState(scope, keys) {
  sessionStorage.setItem(scope, JSON.stringify(Object.fromEntries(keys.map((key) => [key, state[key]]))));
}

export function resetVideoState(videoIndex) {
  updateState({ ...INITIAL_VIDEO_STATE, ...readStoredState(`video ${videoIndex}`), videoIndex });
}

/** Restores what this tab had before a reload, and keeps it stored. */
export function persistSettings() {
  updateState(readStoredState("settings"));
  resetVideoState(state.videoIndex);
  subscribe(STORED_SETTING_KEYS, () => storeState("settings", STORED_SETTING_KEYS));
  subscribe(STORED_VIDEO_KEYS, () => storeState(`video ${state.videoIndex}`, STORED_VIDEO_KEYS));
}
