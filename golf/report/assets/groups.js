// One group's way from attempts to scaffold.

const OUTCOMES = {
  rescued: ["Rescued", "scaffold"],
  failed: ["All-fail", "bad"],
  mixed: ["Some passed", "warn"],
  solved: ["All passed", "good"],
  "no-verdict": ["No verdict", ""],
};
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

/** What a repair kept of the answer before it is dimmed. */
function marked({ text, kept }) {
  return kept ? [html("span", { class: "quiet" }, kept), text.slice(kept.length)] : text;
}

function sampleCard(sample, index, chosenAs) {
  const ungraded = sample.score === null;
  const verdict = `${sample.passed ? "passed" : "failed"} · ${short(sample.score)}`;
  const parts = Object.entries(sample.parts).map(([name, value]) => `${name} ${short(value)}`);
  return html(
    "article",
    { class: chosenAs ? "card chosen" : "card" },
    labels(
      html("b", {}, `#${index + 1}`),
      ungraded ? badge("grader failed", "warn") : badge(verdict, sample.passed ? "good" : "bad"),
      sample.cut_off && badge("cut off", "warn"),
      sample.rejected && badge(`rejected: ${REJECTIONS[sample.rejected] ?? sample.rejected}`, "warn"),
      sample.quoted_as && badge(`quoted as “Attempt ${sample.quoted_as}”`),
      chosenAs && badge(chosenAs, "scaffold"),
      quiet([counted(sample.tokens, "token"), ...parts].join(" · ")),
    ),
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
  return column(title, `${passed} of ${samples.length} passed`, ordered);
}

/** `candidates` are the refinements, repairs or targets, and `kind` is the word for one of them. */
function scaffoldColumn(scaffolds, candidates, kind) {
  const place = (replaces) => (replaces === null ? "takes a reserved slot" : `replaces attempt #${replaces + 1}`);
  const cards = scaffolds.map(({ source, origin, replaces, text }) =>
    html(
      "article",
      { class: "card chosen" },
      labels(badge(`${origin} #${source + 1} ${place(replaces)}`, "scaffold")),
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

function groupView(group, link) {
  const chosen = (kind) => group.scaffolds.filter((one) => one.kind === kind).map((one) => one.source);
  const last = ["target", "repair", "refinement"].find((kind) => group[`${kind}s`].length > 0);
  const linked = (key) => group.scaffolds.map((scaffold) => scaffold[key]).filter((index) => index !== null);
  return [
    html(
      "div",
      { class: "card problem" },
      labels(
        badge(...OUTCOMES[group.outcome]),
        html("span", { class: "quiet origin" }, `step ${group.step} · ${group.source} · ${group.origin}`),
        html("a", { class: "quiet", href: link }, "Link"),
      ),
      conversation(group.prompt),
    ),
    html(
      "div",
      { class: "columns" },
      roundColumn("Attempts", group.attempts, linked("replaces"), "replaced"),
      group.refinements.length > 0 && [
        column("Refinement prompt", "", html("div", { class: "card" }, conversation(group.refinement_prompt))),
        roundColumn("Refinements", group.refinements, chosen("refinement"), "chosen"),
      ],
      group.repairs.length > 0 &&
        column(
          "Repairs",
          "in order; kept text is dimmed",
          group.repairs.map((one, index) => sampleCard(one, index, chosen("repair").includes(index) && "chosen")),
        ),
      group.targets.length > 0 && roundColumn("Targets", group.targets, chosen("target"), "chosen"),
      last && scaffoldColumn(group.scaffolds, group[`${last}s`], last),
    ),
  ];
}
