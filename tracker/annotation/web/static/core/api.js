// Requests to the server. The URL's fragment is the token.

import { state } from "./store.js";

/** The request did not reach the server, or its token has expired. It may succeed later. */
export class ConnectionError extends Error {}

/** Returns the successful response. A `route` with a leading slash concerns the workspace, not the video. */
export async function sendRequest(route, body, options = {}) {
  const path = route.startsWith("/") ? `/api${route}` : `/api/videos/${state.videoIndex}/${route}`;
  const isFile = body instanceof Blob;
  const response = await fetch(path, {
    method: "POST",
    headers: {
      "Content-Type": isFile ? "application/octet-stream" : "application/json",
      "X-Token": location.hash.slice(1),
    },
    body: isFile ? body : JSON.stringify(body ?? {}),
    ...options,
  }).catch(() => {
    throw new ConnectionError(
      `The server does not respond. If it has stopped, run siamfc annotate again with --port ${location.port}, ` +
        "and open its link in this tab.",
    );
  });
  if (response.ok) return response;
  const { error = `The server failed with status ${response.status}.` } = await response.json().catch(() => ({}));
  throw response.status === 403 ? new ConnectionError(error) : new Error(error);
}

export async function callApi(route, body, options) {
  const response = await sendRequest(route, body, options);
  return response.json();
}

export function getVideoUrl(index) {
  return `?video=${index}${location.hash}`;
}
