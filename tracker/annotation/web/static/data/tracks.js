// Fetches and caches the objects' boxes, in blocks of frames.

import { callApi } from "../core/api.js";
import { PromiseCache } from "../core/async.js";
import { state } from "../core/store.js";

const BLOCK_FRAME_COUNT = 32;
const MAX_CACHED_BLOCK_COUNT = 16;
const cache = new PromiseCache(MAX_CACHED_BLOCK_COUNT);

/** Returns { time, boxes }, where `boxes` maps ids to boxes. With `objectId`, the other objects are omitted. */
export async function fetchBoxes(frameIndex, objectId = null) {
  const offset = frameIndex % BLOCK_FRAME_COUNT;
  const request = { start: frameIndex - offset, frameCount: BLOCK_FRAME_COUNT, objectId };
  const key = [state.project.version, request.start, objectId].join();
  const block = await cache.getOrLoad(key, () => callApi("boxes", request));
  const boxes = new Map();
  for (const [id, rows] of Object.entries(block.rows)) {
    const [x, y, w, h, score, status, isKeyframe, isOccluded, isTruncated] = rows[offset];
    boxes.set(Number(id), { box: [x, y, w, h], score, status, isKeyframe, isOccluded, isTruncated });
  }
  return { time: block.times[offset], boxes };
}
