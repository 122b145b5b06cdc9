// Line charts, with the runs overlaid.

const MARGIN = { left: 44, right: 14, top: 10, bottom: 22 };
const MAX_DOTS = 30;

/** Round values that cover the range, at least `finest` apart. */
function ticks(low, high, finest = 0) {
  const rough = Math.max((high - low) / 4 || Math.abs(high) / 4 || 0.25, finest);
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.8) * power;
  const first = Math.floor(low / gap + 1e-9);
  const last = Math.max(Math.ceil(high / gap - 1e-9), first + 1);
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * gap || 0);
}

/** A run's points. `mean` is over the steps within half a window, so that the curve does not lag. */
function pointsOf(run, values, axis, window) {
  const reach = (window - 1) / 2;
  return values.flatMap((value, index) => {
    if (value === null) return [];
    const near = values.slice(Math.max(0, index - reach), index + reach + 1).filter((other) => other !== null);
    const mean = near.reduce((sum, other) => sum + other) / near.length;
    return [{ x: run.axes[axis][index], step: run.axes.step[index], value, mean, steps: near.length }];
  });
}

function nearest(items, distance) {
  return items.reduce((best, item) => (distance(item) < distance(best) ? item : best));
}

function tipLine({ run, x, step, value, mean, steps }, label, axis) {
  const figures = steps > 1 ? `${label(mean)} mean of ${steps} steps, ${label(value)} at this one` : label(value);
  const place = axis === "step" ? `step ${step}` : `${whole(x)} ${axis} · step ${step}`;
  return html("div", {}, runName(run), ` ${figures} `, quiet(`· ${place}`));
}

function drawChart(figure, chart, view) {
  const label = chart.share ? (value) => `${short(100 * value)}%` : short;
  const window = chart.smooth ? view.smoothing : 1;
  const lines = view.runs
    .map((run) => ({ run, points: pointsOf(run, chart.series[run.index], view.axis, window) }))
    .filter((line) => line.points.length);
  const plot = svg("svg", { role: "img", "aria-label": `${chart.title} by ${view.axis}` });
  const tip = html("div", { class: "tip", hidden: "" });
  fill(figure, html("figcaption", { title: chart.meaning }, chart.title, quiet(chart.meaning)), plot, tip);

  const { width, height } = plot.getBoundingClientRect();
  const values = lines.flatMap((line) => line.points.map((point) => point.value));
  const low = values.reduce((a, b) => Math.min(a, b), 0);
  const high = values.reduce((a, b) => Math.max(a, b), low);
  const levels = chart.share ? [0, 0.25, 0.5, 0.75, 1] : ticks(low, high);
  const end = Math.max(1, ...view.runs.map((run) => run.axes[view.axis].at(-1) ?? 0));
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const x = (value) => left + (value / end) * (right - left);
  const y = (value) => bottom - ((value - levels[0]) / (levels.at(-1) - levels[0])) * (bottom - top);
  const path = (points, key) => "M" + points.map((point) => `${x(point.x)},${y(point[key])}`).join("L");
  const cursor = svg("line", { class: "cursor", y1: top, y2: bottom, hidden: "" });

  fill(
    plot,
    levels.map((level) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(level), y2: y(level) }),
      svg("text", { x: left - 6, y: y(level) + 4, "text-anchor": "end" }, label(level)),
    ]),
    ticks(0, end, 1)
      .filter((mark) => mark <= end)
      .map((mark) => svg("text", { x: x(mark), y: height - 6, "text-anchor": "middle" }, short(mark))),
    lines.map(({ run, points }) =>
      svg(
        "g",
        { style: colourOf(run) },
        window > 1 && svg("path", { class: "raw", d: path(points, "value") }),
        svg("path", { d: path(points, "mean") }),
        (points.length === 1 || (window === 1 && points.length <= MAX_DOTS)) &&
          points.map((point) => svg("circle", { cx: x(point.x), cy: y(point.mean), r: 2.5 })),
      ),
    ),
    cursor,
  );
  if (!lines.length) return;

  function pointedAt(event) {
    const box = plot.getBoundingClientRect();
    const [across, down] = [event.clientX - box.left, event.clientY - box.top];
    const hits = lines.map(({ run, points }) => ({ run, ...nearest(points, (p) => Math.abs(x(p.x) - across)) }));
    return { hits, closest: nearest(hits, (hit) => Math.hypot(x(hit.x) - across, y(hit.mean) - down)) };
  }
  function showTip(shown) {
    for (const element of [tip, cursor]) element.toggleAttribute("hidden", !shown);
  }
  plot.onpointermove = plot.onpointerdown = (event) => {
    const { hits, closest } = pointedAt(event);
    fill(tip, hits.map((hit) => tipLine(hit, label, view.axis)));
    tip.style = x(closest.x) < width / 2 ? "right: 12px" : `left: ${left + 16}px`;
    build(cursor, { x1: x(closest.x), x2: x(closest.x) }, []);
    showTip(true);
  };
  // A finger cannot hover, so a tap reads the value, and a tap on that value goes to its groups.
  plot.onpointerleave = (event) => event.pointerType !== "touch" && showTip(false);
  plot.onclick = (event) => {
    const { closest } = pointedAt(event);
    tip.classList.toggle("tappable", event.pointerType === "touch");
    tip.onclick = () => view.onPick(closest);
    if (event.pointerType !== "touch") view.onPick(closest);
  };
}

function startCharts(runs, charts, onPick) {
  const boxes = runs.map(() => html("input", { type: "checkbox", autocomplete: "off" }));
  const figures = charts.map(() => html("figure", { class: "chart" }));
  const longest = Math.max(...runs.map((run) => run.axes.step.length));
  const usualSmoothing = longest > 120 ? "15" : longest > 20 ? "5" : "1";
  fill(byId("legend"), runs.map((run) => html("label", { style: colourOf(run) }, boxes[run.index], run.name)));
  fill(byId("main-charts"), figures.filter((_, index) => charts[index].main));
  fill(byId("more-charts"), figures.filter((_, index) => !charts[index].main));
  byId("more").hidden = charts.every((chart) => chart.main);

  function draw() {
    const state = chosen();
    const axis = showChoice(byId("axis"), state.get("axis"), "step");
    const smoothing = Number(showChoice(byId("smoothing"), state.get("smoothing"), usualSmoothing));
    for (const run of runs) boxes[run.index].checked = !state.getAll("hide").includes(run.name);
    byId("more").open = state.has("more");
    const view = { runs: runs.filter((run) => boxes[run.index].checked), axis, smoothing, onPick };
    charts.forEach((chart, index) => (chart.main || state.has("more")) && drawChart(figures[index], chart, view));
  }
  for (const id of ["axis", "smoothing"]) byId(id).onchange = () => choose({ [id]: byId(id).value });
  byId("legend").onchange = () => choose({ hide: runs.filter((run) => !boxes[run.index].checked).map((r) => r.name) });
  byId("more").firstElementChild.onclick = (event) => {
    event.preventDefault();
    choose({ more: byId("more").open ? "" : "1" });
  };
  addEventListener("resize", draw);
  watch(["axis", "smoothing", "hide", "more"], draw);
}
