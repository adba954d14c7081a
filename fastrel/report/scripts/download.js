// Lists on their way out of the page: to the clipboard, or to a CSV file.

/** With an apostrophe before text that a spreadsheet would run as a formula. */
function defused(cell) {
  const text = String(cell ?? "");
  return /^\s*[=+\-@]|^[\t\r]/.test(text) && !/^[+-]?\d*\.?\d+(e[+-]?\d+)?$/i.test(text) ? `'${text}` : text;
}

function quoted(cell, special) {
  const text = defused(cell);
  return special.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function download(fileName, rows) {
  const text = rows.map((row) => `${row.map((cell) => quoted(cell, /[",;\t\r\n]/)).join(",")}\r\n`).join("");
  const link = element("a");
  // The byte order mark tells Excel that this is UTF-8.
  link.href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  link.download = fileName;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

async function copyNames(nodes, pressed) {
  try {
    await navigator.clipboard.writeText(nodes.map((node) => quoted(NAMES[node], /["\t\r\n]/)).join("\n"));
    pressed.textContent = `Copied ${counted(nodes.length, "name")}`;
  } catch {
    pressed.textContent = "The browser forbids copying here";
  }
}

/** A header and a row for each node. `group` is always the node's own, also where it partly belongs to another. */
function nodeTable(nodes, view) {
  const { ids, sides } = DATA.nodes;
  const fields = [
    ["node", (node) => (ids ?? NAMES)[node]],
    ...(sides ? [["side", (node) => unpack(sides)[node]]] : []),
    ["group", (node) => (view.groupOf(node) < 0 ? null : view.groupOf(node))],
    ["group_name", (node) => view.names[view.groupOf(node)]],
    ...(view.confidence
      ? [["confidence", (node) => (view.groupOf(node) < 0 ? null : view.confidenceOf(node))]]
      : []),
    ["links", degreeOf],
  ];
  const taken = fields.map(([name]) => name);
  for (const column of DATA.columns) {
    fields.push([
      taken.includes(column.name) ? `${column.name} (given)` : column.name,
      (node) => valueOf(column, node),
    ]);
  }
  return [fields.map(([name]) => name), ...nodes.map((node) => fields.map(([, value]) => value(node)))];
}

function exportButtons(nodes, view, fileName) {
  return element(
    "p.actions",
    button("Copy names", (pressed) => copyNames(nodes, pressed)),
    button("Download CSV", () => download(fileName, nodeTable(nodes, view))),
  );
}
