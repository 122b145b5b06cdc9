// Replies to the validation prompts at the first and the latest validation, side by side.

function startReplies(runs) {
  const cells = (tag, row) => html("tr", {}, row.map((text) => html(tag, {}, textBlock(text))));

  function table(run, state) {
    const [titles, ...all] = run.replies;
    const pattern = state.get("text") && patternOf(state.get("text"));
    const rows = all.filter((row) => !pattern || row.some((text) => pattern.test(text)));
    const opened = state.getAll("replies");
    const count = pattern && quiet(` ${rows.length} of ${all.length} match the search`);
    const summary = html("summary", {}, "Replies before and after ", runs.length > 1 && runName(run), count);
    const body = html("div", { class: "scroll" }, html("table", {}, cells("th", titles), rows.map((row) => cells("td", row))));
    const details = Object.assign(html("details", {}, summary, body), { open: opened.includes(run.name) });
    summary.onclick = (event) => {
      event.preventDefault();
      choose({ replies: details.open ? opened.filter((name) => name !== run.name) : [...opened, run.name] });
      byId("replies").querySelectorAll("summary")[shown.indexOf(run)].focus({ preventScroll: true });
    };
    if (pattern) highlight(body, pattern);
    return details;
  }

  const shown = runs.filter((run) => run.replies.length > 1);
  watch(["replies", "text"], (state) => fill(byId("replies"), shown.map((run) => table(run, state))));
}
