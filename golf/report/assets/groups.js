// One group's way from its attempts to the rows that were trained.

const OUTCOMES = {
  rescued: ["Rescued", "scaffold"],
  failed: ["All-fail", "bad"],
  mixed: ["Some passed", "warn"],
  solved: ["All passed", "good"],
  "no-verdict": ["No verdict", ""],
  liked: ["Liked", "good"],
  disliked: ["Disliked", "bad"],
  improved: ["Disliked, with a better reply", "scaffold"],
  "no complaint": ["No complaint", ""],
  demonstration: ["Demonstration", ""],
};
const ORIGINS = {
  log: "the logged reply",
  user_correction: "the user's correction",
  correction: "the grader's correction",
  refiner: "the refiner's answer",
  teacher: "a teacher's answer",
  general: "the first model's reply to a general prompt",
};
const LOSSES = { policy: "policy gradient", likelihood: "imitation", against: "trained against", hold: "held" };
const REJECTIONS = {
  truncated: "cut off",
  faulty: "holds a fault",
  repeats_critique: "repeats the critique",
  mentions_feedback: "speaks of the feedback",
};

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

/** What a repair kept is dimmed, what it wrote is tinted, and the first fault is underlined. */
function marked({ text, pieces }) {
  return pieces?.map(([kind, piece]) => html("span", { class: `piece ${kind}` }, piece)) ?? text;
}

const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const originOf = ({ origin, source }) => ORIGINS[origin] ?? (source === null ? origin : `${origin} #${source + 1}`);

function sampleCard(sample, index, chosenAs) {
  const ungraded = sample.score === null;
  const verdict = `${sample.passed ? "passed" : "failed"} · ${short(sample.score)}`;
  const parts = Object.entries(sample.parts).map(([name, value]) => `${name} ${short(value)}`);
  return html(
    "article",
    { class: chosenAs ? "card chosen" : "card" },
    labels(
      html("b", {}, `#${index + 1}`),
      sample.label && badge(sample.label, OUTCOMES[sample.label]?.[1]),
      !sample.label && (ungraded ? badge("no verdict", "warn") : badge(verdict, sample.passed ? "good" : "bad")),
      sample.from && badge(`keeps ${counted(sample.kept_tokens, "token")} of ${sample.from}`),
      sample.cut_off && badge("cut off", "warn"),
      sample.rejected && badge(`rejected: ${REJECTIONS[sample.rejected] ?? sample.rejected}`, "warn"),
      sample.quoted_as && badge(`quoted as “Attempt ${sample.quoted_as}”`),
      chosenAs && badge(chosenAs, "scaffold"),
      quiet([counted(sample.tokens, "token"), ...parts].join(" · ")),
    ),
    sample.prompt && html("details", {}, html("summary", {}, "What it was told"), conversation(sample.prompt)),
    sample.messages.length ? conversation(sample.messages) : textBlock(marked(sample), "answer"),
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
  return column(title, samples[0]?.label ? "" : `${passed} of ${samples.length} passed`, ordered);
}

/** `candidates` are the refinements, repairs or targets, and `kind` is the word for one of them. */
function scaffoldColumn(scaffolds, candidates, kind) {
  const place = (replaces) => (replaces === null ? "takes a reserved slot" : `replaces attempt #${replaces + 1}`);
  const cards = scaffolds.map(({ source, origin, replaces, text }) =>
    html(
      "article",
      { class: "card chosen" },
      labels(badge(`${originOf({ origin, source })} ${place(replaces)}`, "scaffold")),
      textBlock(text),
    ),
  );
  if (cards.length) return column("Target", "trained without feedback", cards);
  const passing = candidates.filter((sample) => sample.passed);
  let reason = "The method's injection rule did not call for one.";
  if (!passing.length) reason = `No ${kind} passed.`;
  else if (passing.every((sample) => sample.rejected)) reason = `Every passing ${kind} was rejected.`;
  return column("Target", "none", html("p", { class: "card quiet" }, reason));
}

function rowsColumn(rows) {
  const card = (row) =>
    html(
      "article",
      { class: "card row" },
      labels(html("b", {}, capitalised(originOf(row))), badge(LOSSES[row.loss] ?? row.loss)),
      quiet(
        [
          `${row.loss === "policy" ? "scored" : row.loss === "against" ? "disliked" : "accepted"} by ${row.accepted_by}`,
          `weight ${short(row.weight)}`,
          ...(row.advantage === null ? [] : [`advantage ${short(row.advantage)}`]),
          counted(row.tokens ?? 0, "token"),
        ].join(" · "),
      ),
    );
  const pulling = rows.filter((row) => row.advantage !== 0);
  const idle = rows.length - pulling.length;
  const rest = (idle || !rows.length) && html("p", { class: "card quiet" }, `${counted(idle, "row")} with no advantage.`);
  return column("Trained rows", `${pulling.length}`, [pulling.map(card), rest]);
}

function groupView(group, run, link) {
  const first = { demonstration: "Demonstration", undefined: "Attempts" }[group.attempts[0]?.label] ?? "Logged reply";
  const written = group.scaffolds.find((one) => one.kind === "target")?.origin;
  const chosen = (kind) => group.scaffolds.filter((one) => one.kind === kind).map((one) => one.source);
  const last = ["target", "repair", "refinement"].find((kind) => group[`${kind}s`].length > 0);
  const linked = (key) => group.scaffolds.map((scaffold) => scaffold[key]).filter((index) => index !== null);
  return [
    html(
      "div",
      { class: "card problem" },
      labels(
        badge(...OUTCOMES[group.outcome]),
        run && runName(run),
        html("span", { class: "quiet origin" }, `step ${group.step} · ${group.source} · ${group.origin}`),
        html("a", { class: "quiet", href: link }, "Link"),
      ),
      conversation(group.prompt),
    ),
    html(
      "div",
      { class: "columns" },
      roundColumn(first, group.attempts, first === "Attempts" ? linked("replaces") : [], "replaced"),
      group.refinements.length > 0 && [
        column("Refinement prompt", "", html("div", { class: "card" }, conversation(group.refinement_prompt))),
        roundColumn("Refinements", group.refinements, chosen("refinement"), "chosen"),
      ],
      group.repairs.length > 0 &&
        column(
          "Repairs",
          "kept text is dimmed, and a fault underlined",
          group.repairs.map((one, index) => sampleCard(one, index, chosen("repair").includes(index) && "chosen")),
        ),
      group.targets.length > 0 &&
        roundColumn(capitalised(ORIGINS[written] ?? "written by others"), group.targets, chosen("target"), "chosen"),
      html(
        "div",
        { class: "stack" },
        last && scaffoldColumn(group.scaffolds, group[`${last}s`], last),
        group.rows && rowsColumn(group.rows),
      ),
    ),
  ];
}
