// The start of a report.

import { byId } from "./dom.js";
import { openEditor } from "./editor.js";
import { takeContents } from "./report-file.js";

const contents = takeContents(document);
const blankReport = document.documentElement.cloneNode(true);
openEditor(byId("editor"), contents, blankReport);
