// The group browser: filters, a list, and one group's way from attempts to scaffold.

const OUTCOMES = {
  rescued: ["Rescued", "scaffold"],
  failed: ["All failed", "bad"],
  mixed: ["Some passed", "warn"],
  solved: ["All passed", "good"],
  "no-verdict": ["No verdict", ""],
};
const FLAGS = {
  scaffold: "Has a scaffold",
  rejected: "Rejected refinement",
  "cut-off": "Cut-off answer",
  ungraded: "Grader failure",
  turns: "Several turns",
};
const REJECTIONS = { truncated: "cut off", mentions_feedback: "speaks of the feedback" };
const PAGE = 200;

const badge = (text, tone = "") => html("span", { class: `badge ${tone}` }, text);
const labels = (...children) => html("div", { class: "labels" }, children);
const textBlock = (text, kind = "") => html("div", { class: `text ${kind}` }, text);

function conversation(messages) {
  return messages.map(({ role, text, calls }) =>
    html(
      "div",
      { class: "message" },
      html("div", { class: "role" }, role),
      (text || !calls.length) && textBlock(text, role === "tool" ? "tool" : ""),
      calls.map((call) => textBlock(call, "call")),
    ),
  );
}

function sampleCard(sample, index, chosenAs) {
  const ungraded = sample.score === null;
  const verdict = `${sample.passed ? "passed" : "failed"} · ${short(sample.score)}`;
  const parts = Object.entries(sample.parts).map(([name, value]) => `${name} ${short(value)}`);
  return html(
    "article",
    { class: chosenAs ? "card chosen" : "card" },
    labels(
      html("b", {}, `${index + 1}`),
      ungraded ? badge("grader failed", "warn") : badge(verdict, sample.passed ? "good" : "bad"),
      sample.cut_off && badge("cut off", "warn"),
      sample.rejected && badge(`rejected: ${REJECTIONS[sample.rejected] ?? sample.rejected}`, "warn"),
      chosenAs && badge(chosenAs, "scaffold"),
      quiet([counted(sample.tokens, "token"), ...parts].join(" · ")),
    ),
    sample.messages.length ? conversation(sample.messages) : textBlock(sample.text, "answer"),
    sample.critique && textBlock(sample.critique, "critique"),
  );
}

function column(title, note, cards) {
  const heading = html("h3", {}, title, " ", quiet(note));
  return html("div", { class: "column" }, heading, html("div", { class: "cards" }, cards));
}

/** The samples that a scaffold links come first, so that they stand beside it. */
function roundColumn(title, samples, linked, linkedAs) {
  const cards = samples.map((sample, index) => sampleCard(sample, index, linked.includes(index) && linkedAs));
  const passed = samples.filter((sample) => sample.passed).length;
  const ordered = [...linked.map((index) => cards[index]), ...cards.filter((_, index) => !linked.includes(index))];
  return column(title, `${passed} of ${samples.length} passed`, ordered);
}

/** `candidates` are the refinements or the targets, and `kind` is the word for one of them. */
function scaffoldColumn(scaffolds, candidates, kind) {
  const place = (replaces) => (replaces === null ? "takes a reserved slot" : `replaces attempt ${replaces + 1}`);
  const cards = scaffolds.map(({ source, replaces, text }) =>
    html(
      "article",
      { class: "card chosen" },
      labels(badge(`${kind} ${source + 1} ${place(replaces)}`, "scaffold")),
      textBlock(text),
    ),
  );
  if (cards.length) return column("Scaffold", "trained without feedback", cards);
  const passing = candidates.filter((sample) => sample.passed);
  let reason = "The method's injection rule did not call for one.";
  if (!passing.length) reason = `No ${kind} passed.`;
  else if (passing.every((sample) => sample.rejected)) reason = `Every passing ${kind} was rejected.`;
  return column("Scaffold", "none", html("p", { class: "card quiet" }, reason));
}

function groupView(group) {
  const linked = (key) => group.scaffolds.map((scaffold) => scaffold[key]).filter((index) => index !== null);
  return [
    html(
      "div",
      { class: "card problem" },
      labels(badge(...OUTCOMES[group.outcome]), quiet(`step ${group.step} · ${group.source} · ${group.origin}`)),
      conversation(group.prompt),
    ),
    html(
      "div",
      { class: "columns" },
      roundColumn("Attempts", group.attempts, linked("replaces"), "replaced"),
      group.refinements.length > 0 && [
        column("Refinement prompt", "", html("div", { class: "card" }, conversation(group.refinement_prompt))),
        roundColumn("Refinements", group.refinements, linked("source"), "chosen"),
        scaffoldColumn(group.scaffolds, group.refinements, "refinement"),
      ],
      group.targets.length > 0 && [
        roundColumn("Targets", group.targets, linked("source"), "chosen"),
        scaffoldColumn(group.scaffolds, group.targets, "target"),
      ],
    ),
  ];
}

function listEntry(group) {
  const passed = group.attempts.filter((sample) => sample.passed).length;
  const asked = group.prompt.findLast((message) => message.role === "user")?.text ?? "";
  return html(
    "button",
    { type: "button" },
    badge(...OUTCOMES[group.outcome]),
    quiet(` step ${group.step} · ${passed}/${group.attempts.length}`),
    html("span", { class: "excerpt" }, asked.slice(0, 120)),
  );
}

const searchable = new WeakMap();

function mentions(group, words) {
  if (!searchable.has(group)) {
    const samples = [...group.attempts, ...group.refinements, ...group.targets];
    const messages = [...group.prompt, ...samples.flatMap((sample) => sample.messages)];
    const texts = [...samples, ...messages].flatMap((part) => [part.text, part.critique, part.calls]);
    searchable.set(group, [group.origin, ...texts].join("\n").toLowerCase());
  }
  return searchable.get(group).includes(words);
}

function whatWasSampled(run) {
  const damaged = run.damaged ? ` ${counted(run.damaged, "damaged line")} could not be read.` : "";
  if (!run.groups.length) return `This run has recorded no groups.${damaged}`;
  if (run.groups.length === run.groups_read && run.steps_read === run.recorded_steps) {
    return `Every group is here: ${whole(run.groups.length)}, from ${counted(run.steps_read, "step")}.${damaged}`;
  }
  return (
    `A sample: ${whole(run.groups.length)} of the ${whole(run.groups_read)} groups in ${run.steps_read} evenly spread ` +
    `steps, out of ${counted(run.recorded_steps, "step")}. It takes each outcome in turn, so rare ones are ` +
    `over-represented. The curves cover every group, and the run's groups folder holds them all.${damaged}`
  );
}

/** Returns a function that shows a run's groups at the step nearest to a given one. */
function startGroups(runs) {
  const form = byId("filters");
  const list = byId("group-list");
  const filters = form.elements;
  const option = (value, text) => html("option", { value }, text);
  const currentRun = () => runs[filters.run.value];
  const distinct = (key) => [...new Set(currentRun().groups.map((group) => group[key]))];
  const isOfKind = (group, kind) => group.outcome === kind || group.flags.includes(kind);

  function showRun() {
    const run = currentRun();
    const kinds = [...Object.entries(OUTCOMES).map(([kind, [text]]) => [kind, text]), ...Object.entries(FLAGS)];
    const count = (kind) => run.groups.filter((group) => isOfKind(group, kind)).length;
    fill(filters.step, option("", "Every step"), distinct("step").map((step) => option(step, `Step ${step}`)));
    fill(filters.source, option("", "Every source"), distinct("source").map((source) => option(source, source)));
    fill(filters.kind, option("", "Every kind"), kinds.map(([kind, text]) => option(kind, `${text} (${count(kind)})`)));
    filters.source.hidden = distinct("source").length < 2;
    fill(byId("sampled"), whatWasSampled(run));
    list.style = colourOf(run);
  }

  function showMatches() {
    const [step, source, kind, words] = ["step", "source", "kind", "text"].map((name) => filters[name].value);
    const matches = currentRun().groups.filter(
      (group) =>
        (!step || group.step === Number(step)) &&
        (!source || group.source === source) &&
        (!kind || isOfKind(group, kind)) &&
        (!words || mentions(group, words.toLowerCase())),
    );
    fill(byId("matches"), counted(matches.length, "group"));
    fill(byId("group"));
    fill(list);
    extendList(matches);
    list.scrollTop = 0;
    list.firstChild?.click();
  }

  function extendList(groups) {
    for (const group of groups.slice(0, PAGE)) {
      const entry = list.appendChild(listEntry(group));
      entry.onclick = () => {
        list.querySelector("[aria-current]")?.removeAttribute("aria-current");
        entry.setAttribute("aria-current", "true");
        fill(byId("group"), groupView(group));
      };
    }
    if (groups.length <= PAGE) return;
    const more = list.appendChild(html("button", { type: "button" }, `${whole(groups.length - PAGE)} more…`));
    more.onclick = () => {
      more.remove();
      extendList(groups.slice(PAGE));
    };
  }

  list.onkeydown = (event) => {
    const next = { ArrowDown: event.target.nextSibling, ArrowUp: event.target.previousSibling }[event.key];
    if (!next) return;
    event.preventDefault();
    next.focus();
    next.click();
  };
  form.onsubmit = (event) => event.preventDefault();
  filters.text.oninput = showMatches;
  for (const select of form.querySelectorAll("select")) {
    select.onchange = () => {
      if (select === filters.run) showRun();
      showMatches();
    };
  }
  fill(filters.run, runs.map((run) => option(run.index, run.name)));
  filters.run.hidden = runs.length < 2;
  showRun();
  showMatches();

  return ({ run, step }) => {
    if (!run.groups.length) return;
    filters.run.value = run.index;
    filters.text.value = "";
    showRun();
    filters.step.value = nearest(distinct("step"), (other) => Math.abs(other - step));
    showMatches();
    byId("groups").scrollIntoView();
  };
}
