// The start of a report.

import { openEditor } from "./editor.js";
import { takeContents } from "./report-file.js";

const contents = takeContents(document);
const blankReport = document.documentElement.cloneNode(true);
openEditor(document.getElementById("editor"), contents, blankReport);
