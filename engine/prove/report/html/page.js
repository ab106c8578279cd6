"use strict";

// Text from the model goes into the page only through textContent.

const PAGE_ROWS = 200;
const STATUSES = ["refuted", "unknown", "runtime", "proved"];

const byId = (id) => document.getElementById(id);

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

// The gravest first, and otherwise in the order of the analysis.
function readRows() {
  const lines = byId("rows").content.textContent.split("\n").slice(0, -1);
  const rows = lines.map((line) => ({
    line,
    lowerCase: line.toLowerCase(),
    status: line.slice(0, line.indexOf("\t")),
  }));
  return rows.sort((a, b) => STATUSES.indexOf(a.status) - STATUSES.indexOf(b.status));
}

function tableRow({ line }) {
  const [status, ...fields] = line.split("\t");
  const row = document.createElement("tr");
  row.insertCell().append(element("span", status, `badge ${status}`));
  row.append(...fields.map((field) => element("td", field)));
  return row;
}

function setUpTable() {
  const rows = readRows();
  const body = byId("obligations").tBodies[0];
  let matches = [];

  function showMore() {
    const shown = body.rows.length;
    body.append(...matches.slice(shown, shown + PAGE_ROWS).map(tableRow));
    byId("more").hidden = body.rows.length === matches.length;
  }

  function filter() {
    const words = byId("filter").value.toLowerCase().split(/\s+/);
    const status = byId("status").value;
    matches = rows.filter(
      (row) =>
        (status === "" || row.status === status) &&
        words.every((word) => row.lowerCase.includes(word)),
    );
    byId("matches").textContent = `${matches.length} of ${rows.length}`;
    body.replaceChildren();
    showMore();
  }

  for (const status of STATUSES) {
    const count = rows.filter((row) => row.status === status).length;
    if (count > 0) byId("status").add(new Option(`${status} (${count})`, status));
  }
  byId("filter").addEventListener("input", filter);
  byId("status").addEventListener("change", filter);
  byId("more").addEventListener("click", showMore);
  filter();
}

async function copyFlags() {
  getSelection().selectAllChildren(byId("flags"));
  try {
    await navigator.clipboard.writeText(byId("flags").textContent);
    byId("copy").textContent = "Copied";
  } catch {
    // A page served over plain HTTP has no clipboard.
    byId("copy").textContent = "Selected: copy with the keyboard";
  }
}

setUpTable();
byId("copy")?.addEventListener("click", copyFlags);
