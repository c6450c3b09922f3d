// The enumerations that the server also defines.

/** One object on one frame, as `ReviewStatus` in payloads.py. */
export const Status = { ABSENT: 0, KEYFRAME: 1, REVIEWED: 2, TRUSTED: 3, UNTRACKED: 4, UNCERTAIN: 5, LOST: 6 };

/** By status. With a hyphen for a space, each is also the name of a color in the style sheet. */
export const STATUS_NAMES = ["absent", "keyframe", "reviewed", "trusted", "not tracked", "uncertain", "lost"];

/** As `ImageQuality` in frames.py. A placeholder is another frame, and a proxy has a lower resolution. */
export const ImageQuality = { PLACEHOLDER: 0, PROXY: 1, ORIGINAL: 2 };

export function hasBox(status) {
  return status !== Status.ABSENT && status !== Status.UNTRACKED;
}
