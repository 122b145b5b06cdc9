// The group browser: its filters, its search and its list.

const KINDS = {
  "all-fail": "All-fail groups",
  rescued: "All-fail, rescued",
  failed: "All-fail, not rescued",
  mixed: "Some passed",
  solved: "All passed",
  "no-verdict": "No verdict",
  liked: "Liked",
  disliked: "Disliked",
  improved: "Disliked, with a better reply",
  scaffold: "Has a target",
  repaired: "Has repairs",
  rejected: "Passed, but no target",
  "cut-off": "Cut-off answer",
  ungraded: "Grader failure",
  turns: "Several turns",
};
const FILTERS = ["run", "step", "source", "kind", "text"];
const PAGE = 200;

const idOf = (group) => `${group.step}.${group.number}`;
const isOfKind = (group, kind) => group.outcome === kind || group.flags.includes(kind);
const distinct = (run, key) => [...new Set(run.groups.map((group) => group[key]))];
const patternOf = (words) => new RegExp(`(${words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");

const searchable = new WeakMap();

function textOf(group) {
  if (!searchable.has(group)) {
    const samples = [...group.attempts, ...group.refinements, ...group.repairs, ...group.targets];
    const messages = [...group.prompt, ...group.refinement_prompt, ...samples.flatMap((sample) => sample.messages)];
    const parts = [...samples, ...messages, ...group.scaffolds];
    const texts = parts.flatMap((part) => [part.text, part.critique, part.calls]);
    searchable.set(group, [group.origin, ...texts].join("\n"));
  }
  return searchable.get(group);
}

/** Marks what the search found, and scrolls each box to its first mark. The page itself stays where it is. */
function highlight(view, pattern) {
  for (const block of view.querySelectorAll(".text:not(:has(.piece)), .piece, .origin")) {
    fill(block, block.textContent.split(pattern).map((piece, index) => (index % 2 ? html("mark", {}, piece) : piece)));
  }
  for (const box of [...view.querySelectorAll(".problem, .cards, .answer, .critique")].reverse()) {
    reveal(box, box.querySelector("mark"));
  }
}

function reveal(box, element) {
  if (!element) return;
  const [outer, inner] = [box.getBoundingClientRect(), element.getBoundingClientRect()];
  if (inner.top < outer.top || inner.bottom > outer.bottom) box.scrollTop += inner.top - outer.top - outer.height / 3;
}

function listEntry(group) {
  const passed = group.attempts.filter((sample) => sample.passed).length;
  const asked = group.prompt.findLast((message) => message.role === "user")?.text ?? "";
  return html(
    "button",
    { type: "button", value: idOf(group) },
    badge(...OUTCOMES[group.outcome]),
    quiet(` step ${group.step}${group.attempts[0]?.label ? "" : ` · ${passed}/${group.attempts.length}`}`),
    html("span", { class: "excerpt" }, asked.slice(0, 120)),
  );
}

function whatWasSampled(run) {
  const damaged = run.damaged ? ` ${counted(run.damaged, "damaged line")} could not be read.` : "";
  if (!run.groups.length) return `This run has recorded no groups.${damaged}`;
  if (run.groups.length === run.groups_read && run.steps_read === run.recorded_steps) {
    return `Every group is here: ${whole(run.groups.length)}, from ${counted(run.steps_read, "step")}.${damaged}`;
  }
  const all = whole(Math.round((run.groups_read * run.recorded_steps) / run.steps_read));
  return (
    `A sample: ${whole(run.groups.length)} of ${run.steps_read < run.recorded_steps ? "about " : ""}${all} groups, from ` +
    `${whole(run.steps_read)} evenly spread steps of ${whole(run.recorded_steps)}. It takes each outcome in turn, so rare ` +
    `ones are over-represented. The curves cover every group, and the run's groups folder holds them all.${damaged}`
  );
}

/** A choice that this run lacks stays in its menu, so that the menus always say what the list is filtered by. */
function showFilters(filters, run, state) {
  const count = (kind) => run.groups.filter((group) => isOfKind(group, kind)).length;
  const menus = {
    step: [distinct(run, "step").map(String), (step) => `Step ${step}`],
    source: [distinct(run, "source"), (source) => source],
    kind: [Object.keys(KINDS).filter(count), (kind) => `${KINDS[kind] ?? kind} (${count(kind)})`],
  };
  for (const [name, [values, label]] of Object.entries(menus)) {
    const value = state.get(name) ?? "";
    const options = [...new Set([...values, value])].filter(Boolean).map((one) => option(one, label(one)));
    fill(filters[name], option("", `Every ${name}`), options).value = value;
  }
  filters.source.hidden = filters.source.options.length < 3 && !filters.source.value;
  filters.run.value = run.name;
  filters.text.value = state.get("text") ?? "";
}

function matching(run, state) {
  const [step, source, kind, words] = ["step", "source", "kind", "text"].map((name) => state.get(name));
  const pattern = words && patternOf(words);
  return run.groups.filter(
    (group) =>
      (!step || group.step === Number(step)) &&
      (!source || group.source === source) &&
      (!kind || isOfKind(group, kind)) &&
      (!words || pattern.test(textOf(group))),
  );
}

const focusList = () => (byId("group-list").querySelector("[aria-current]") ?? byId("group-list")).focus({ preventScroll: true });

/** Goes to the groups under these filters and no others, which could leave the list empty. */
function showGroups(filters) {
  choose({ ...Object.fromEntries([...FILTERS, "group"].map((name) => [name, ""])), ...filters });
  byId("groups").scrollIntoView();
  focusList();
}

/** Returns a function that shows a run's groups at the step nearest to a given one. */
function startBrowser(runs) {
  const [form, list] = [byId("filters"), byId("group-list")];
  const filters = form.elements;
  let run, matches, current;

  function listUpTo(count) {
    list.querySelector(".more")?.remove();
    list.append(...matches.slice(list.children.length, count).map(listEntry));
    const left = matches.length - list.children.length;
    if (left) list.append(html("button", { type: "button", class: "more" }, `${whole(left)} more…`));
  }

  function showMatches(state) {
    run = runs.find(({ name }) => name === state.get("run")) ?? runs[0];
    matches = matching(run, state);
    showFilters(filters, run, state);
    const isGone = state.has("run") && state.get("run") !== run.name;
    const gone = isGone && html("b", {}, `This report has no run named ${state.get("run")}, so here is ${run.name}. `);
    fill(byId("sampled"), gone, whatWasSampled(run));
    fill(byId("matches"), counted(matches.length, "group"));
    fill(list).style = colourOf(run);
    listUpTo(PAGE);
  }

  function showGroup(state) {
    // A report that is written again may hold other runs and groups, and no other may pass for the linked one.
    const [id, sameRun] = [state.get("group"), (state.get("run") ?? run.name) === run.name];
    current = id ? matches.findIndex((group) => sameRun && idOf(group) === id) : 0;
    const group = matches[current];
    list.querySelector("[aria-current]")?.removeAttribute("aria-current");
    if (!group) return fill(byId("group"), id && quiet("The linked group is not in this report."));
    listUpTo(PAGE * (1 + Math.floor(current / PAGE)));
    list.children[current].setAttribute("aria-current", "true");
    reveal(list, list.children[current]);
    fill(byId("group"), groupView(group, runs.length > 1 && run, linkTo({ run: run.name, group: idOf(group) })));
    if (state.get("text")) highlight(byId("group"), patternOf(state.get("text")));
  }

  list.onclick = (event) => {
    const button = event.target.closest("button");
    if (button?.value) choose({ run: run.name, group: button.value });
    else if (button) listUpTo(list.children.length - 1 + PAGE);
    focusList(); // the list may have been rebuilt
  };
  list.onkeydown = (event) => {
    if (event.altKey || event.metaKey) return; // with an arrow, these are Back and Forward
    const steps = distinct(run, "step");
    const group = matches[current + { ArrowUp: -1, ArrowDown: 1 }[event.key]];
    const from = steps.indexOf(matches[current]?.step ?? Number(filters.step.value));
    const step = steps[from + { ArrowLeft: -1, ArrowRight: 1 }[event.key]];
    if (!group && step === undefined) return;
    event.preventDefault();
    choose(group ? { run: run.name, group: idOf(group) } : { step, group: "" }, true);
    focusList();
  };
  form.onsubmit = (event) => event.preventDefault();
  for (const select of form.querySelectorAll("select")) {
    select.onchange = () => choose({ [select.name]: select.value, group: "" });
  }
  filters.text.oninput = () => choose({ text: filters.text.value, group: "" }, chosen().has("text"));

  fill(filters.run, runs.map(({ name }) => option(name, name))).hidden = runs.length < 2;
  watch(FILTERS, showMatches);
  watch([...FILTERS, "group"], showGroup);
  // After a reload or Back, the browser restores the position itself.
  const followedLink = performance.getEntriesByType("navigation")[0]?.type === "navigate" && chosen().has("group");
  if (followedLink) addEventListener("load", () => byId("groups").scrollIntoView());
  if (chosen().has("group")) focusList();
  addEventListener("hashchange", () => chosen().has("group") && (byId("groups").scrollIntoView(), focusList()));

  return (point) => {
    if (!point.run.groups.length) return;
    const step = nearest(distinct(point.run, "step"), (other) => Math.abs(other - point.step));
    showGroups({ run: point.run.name, step });
  };
}
