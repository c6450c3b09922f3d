// Fetches and caches the decoded frames.

import { sendRequest } from "../core/api.js";
import { PromiseCache } from "../core/async.js";
import { ImageQuality } from "../core/status.js";
import { state } from "../core/store.js";

const MAX_CACHED_IMAGE_COUNT = 6;
const cache = new PromiseCache(MAX_CACHED_IMAGE_COUNT);

function getCacheKey(frameIndex) {
  return [state.videoIndex, frameIndex].join();
}

async function loadImage(frameIndex, minQuality) {
  const response = await sendRequest("frame", { frameIndex, minQuality });
  const image = await createImageBitmap(await response.blob());
  return { image, quality: Number(response.headers.get("X-Image-Quality")) };
}

/** Returns { image, quality }: the best image of `minQuality` or more that is quickly available. */
export async function fetchImage(frameIndex, minQuality) {
  const key = getCacheKey(frameIndex);
  const cached = await cache.getOrLoad(key, () => loadImage(frameIndex, minQuality));
  const isOfOtherVideo = key !== getCacheKey(frameIndex);
  return cached.quality >= minQuality || isOfOtherVideo ? cached : cache.set(key, loadImage(frameIndex, minQuality));
}

/** Replaces a cached preview with the original. The preview stays available until then. */
export async function upgradeImage(frameIndex) {
  const key = getCacheKey(frameIndex);
  const original = await loadImage(frameIndex, ImageQuality.ORIGINAL);
  cache.set(key, Promise.resolve(original));
}
