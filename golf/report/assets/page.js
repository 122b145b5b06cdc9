// The summaries, the table of runs and the findings; then the rest of the page starts.

const MOST_SUMMARIES = 3; // beyond that, the table says enough

function showRuns(runs) {
  const valuesOf = (name) => new Set(runs.map((run) => run.settings[name] ?? "–"));
  const settings = [...new Set(runs.flatMap((run) => Object.keys(run.settings)))];
  const [shared, differing] = [true, false].map((same) => settings.filter((name) => (valuesOf(name).size === 1) === same));
  const columns = [
    ["Run", runName],
    ["Validation", (run) => run.score || "–"],
    ["Change, at 95%", (run) => run.change || "–"],
    ...Object.keys(runs[0].totals).map((name) => [name, (run) => run.totals[name]]),
    ...differing.map((name) => [name, (run) => run.settings[name] ?? "–"]),
  ];
  fill(
    byId("runs"),
    html("tr", {}, columns.map(([title]) => html("th", {}, title))),
    runs.map((run) => html("tr", {}, columns.map(([, cell]) => html("td", {}, cell(run))))),
  ).parentElement.hidden = runs.length < 2;
  const lines = (run) => Object.entries(run.summary).map(([name, text]) => [html("dt", {}, name), html("dd", {}, text)]);
  const card = (run) => html("div", { class: "card" }, runName(run), html("dl", {}, lines(run)));
  fill(byId("summaries"), runs.length <= MOST_SUMMARIES && runs.map(card));
  fill(byId("settings"), shared.map((name) => `${name}: ${runs[0].settings[name]}`).join(" · "));
}

function showFindings(runs) {
  const findings = runs.flatMap((run) =>
    run.findings.map(({ title, evidence, advice }) =>
      html(
        "div",
        { class: "finding" },
        html("h3", {}, html("span", {}, title), runs.length > 1 && runName(run)),
        html("p", {}, evidence),
        html("p", { class: "quiet" }, advice),
      ),
    ),
  );
  fill(byId("findings"), findings.length ? findings : quiet("None of the usual trouble was found."));
}

const report = JSON.parse(byId("data").textContent);
report.runs.forEach((run, index) => (run.index = index));
document.title = `${report.runs.map((run) => run.name).join(", ")} · GOLF report`;
showRuns(report.runs);
showFindings(report.runs);
startReplies(report.runs);
showCritiques(report.runs);
startCharts(report.runs, report.charts, startBrowser(report.runs));
