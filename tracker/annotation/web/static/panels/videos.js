// The list of videos, with each one's progress.

import { enqueueAction } from "../actions/command-queue.js";
import { openVideo } from "../actions/videos.js";
import { getVideoUrl } from "../core/api.js";
import { getElement, renderList, setText } from "../core/dom.js";
import { showError } from "../core/messages.js";
import { state, subscribe } from "../core/store.js";
import { refreshWorkspace } from "../data/sync.js";
import { describeSummary } from "./header.js";

const REFRESH_INTERVAL_MS = 5000;
const list = getElement("videos");

function isFinished({ summary }) {
  return Boolean(summary?.isFinished);
}

function renderVideo(link, video, index) {
  link.href = getVideoUrl(index);
  link.title = video.name;
  link.ariaCurrent = String(index === state.videoIndex);
  link.classList.toggle("finished", isFinished(video));
  setText(link.querySelector(".name"), video.name);
  setText(link.querySelector("small"), describeSummary(video.summary));
  link.querySelector("progress").value = video.summary?.finishedFraction ?? 0;
}

function renderVideos() {
  const { workspace, project, videoIndex } = state;
  if (!workspace || workspace.videos.length < 2) return;
  const videos = workspace.videos.map((video, index) =>
    index === videoIndex && project ? { ...video, summary: project.summary } : video,
  );
  const hasMoved = list.children[videoIndex]?.ariaCurrent !== "true";
  getElement("video-panel").hidden = false;
  renderList(list, videos, "video-template", renderVideo);
  setText(getElement("videos-status"), `${videos.filter(isFinished).length} of ${videos.length} done`);
  if (hasMoved) list.children[videoIndex]?.scrollIntoView({ block: "nearest" });
}

export function startVideos() {
  subscribe(["workspace", "project", "videoIndex"], renderVideos);
  list.addEventListener("click", (event) => {
    const link = event.target.closest("a");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    link.blur();
    enqueueAction(() => openVideo([...list.children].indexOf(link)));
  });
  refreshWorkspace().catch(showError);
  setInterval(() => {
    if (!document.hidden && state.workspace?.videos.length !== 1) refreshWorkspace().catch(showError);
  }, REFRESH_INTERVAL_MS);
}
