// The commonest critiques, as a share of the attempts in each period of a run.

function trendOf(shares) {
  const [most, last] = [Math.max(...shares), shares.at(-1)];
  if (shares.length < 3) return "";
  if (shares.slice(-2).every((share) => share === 0)) return badge("gone", "good");
  return last <= most / 2 ? badge("rarer", "warn") : badge("remains", "bad");
}

function showCritiques(runs) {
  function row(run, { text, search, shares }) {
    const link = html("button", { type: "button", class: "link" }, text);
    link.onclick = () => showGroups({ run: run.name, text: search.trim() });
    const cell = (share) => html("td", { class: "share", style: `--share: ${share}` }, `${Math.round(100 * share)}%`);
    return html("tr", {}, html("td", {}, link), html("td", {}, !isOfLog(run) && trendOf(shares)), shares.map(cell));
  }
  function table(run) {
    const { periods, rows } = run.critiques;
    const titles = ["Steps", "", ...periods.map(([first, last]) => (first === last ? `${first}` : `${first}–${last}`))];
    const [title, meaning] = isOfLog(run)
      ? ["Commonest complaints", "share of the logged replies; the log is fixed, so these cannot fade"]
      : ["Commonest critiques", "share of the attempts that drew each"];
    const head = html("tr", {}, titles.map((text) => html("th", {}, text)));
    return [
      html("div", { class: "bar" }, html("h2", {}, title), runs.length > 1 && runName(run), quiet(meaning)),
      html("div", { class: "scroll", style: colourOf(run) }, html("table", {}, head, rows.map((one) => row(run, one)))),
    ];
  }
  const isOfLog = (run) => run.groups.some((group) => group.attempts[0]?.label);
  fill(byId("critiques"), runs.filter((run) => run.critiques.rows.length).map(table));
}
