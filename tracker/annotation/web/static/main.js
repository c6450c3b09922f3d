// Starts the page's modules.

import { connectInput } from "./actions/input.js";
import { persistSettings } from "./core/store.js";
import { startDisplay } from "./data/display.js";
import { restoreEdits } from "./data/edit-queue.js";
import { startOverlays } from "./data/overlays.js";
import { pollProject } from "./data/sync.js";
import { connectExportDialog } from "./dialogs/export.js";
import { renderHelp } from "./dialogs/help.js";
import { connectImportDialog } from "./dialogs/import.js";
import { connectPairDialog } from "./dialogs/pair.js";
import { startClasses } from "./panels/classes.js";
import { startHeader } from "./panels/header.js";
import { startInspector } from "./panels/inspector.js";
import { startTransport } from "./panels/transport.js";
import { startVideos } from "./panels/videos.js";
import { connectTimeline } from "./timeline/gestures.js";
import { startTimelineRendering } from "./timeline/renderer.js";
import { startRows } from "./timeline/rows.js";
import { connectViewer } from "./viewer/gestures.js";
import { startHint } from "./viewer/hint.js";
import { startViewerRendering } from "./viewer/renderer.js";

persistSettings();
startDisplay();
startOverlays();

startViewerRendering();
startHint();
startRows();
startTimelineRendering();
startHeader();
startVideos();
startClasses();
startInspector();
startTransport();
renderHelp();

connectInput();
connectViewer();
connectTimeline();
connectPairDialog();
connectImportDialog();
connectExportDialog();

await restoreEdits();
await pollProject();
